// SPDX-License-Identifier: LGPL-2.1-or-later
/* The flamegraph.svg file. It has no script, so browsers and mail readers show it as it is. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/align.h"
#include "report/flames.h"
#include "report/labels.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define HEADING_HEIGHT 62
#define ROW_HEIGHT 18
#define BASELINE 13
#define PADDING 3
#define LEAST_WIDTH 0.2
#define CHARACTER_WIDTH 7.25

/* In characters. */
#define LEAST_LABEL 3
#define MAX_TOOLTIP 256
#define MAX_HEADING 128

static const char style[] = "<style>\n"
			    "svg:root { background: #fafaf9; width: 100%; height: auto }\n"
			    "text { font: 12px monospace; fill: #1c1917; white-space: pre }\n"
			    "g:hover rect { stroke: #1c1917 }\n"
			    ".heading { font-size: 15px; font-weight: bold }\n"
			    ".note { fill: #57534e }\n"
			    ".warning { fill: #b91c1c; font-weight: bold }\n"
			    "</style>\n"
			    "<rect width=\"100%\" height=\"100%\" fill=\"#fafaf9\"/>\n";

/* printf() would write the decimal point of the caller's locale. */
static void add_hundredths(double value, struct buf *out)
{
	unsigned int hundredths = (unsigned int)(value * 100 + 0.5);

	buf_printf(out, "%u.%02u", hundredths / 100, hundredths % 100);
}

static void add_attribute(const char *name, double value, struct buf *out)
{
	buf_printf(out, " %s=\"", name);
	add_hundredths(value, out);
	buf_add_char(out, '"');
}

/* How many bytes of @text fit in @width characters. */
static size_t fitting_len(struct text text, size_t width)
{
	const uint8_t *bytes = (const uint8_t *)text.chars;
	size_t at = 0;
	bool is_control;

	for (size_t used = 0, len; at < text.len; at += len) {
		len = next_character(bytes + at, text.len - at, &is_control);
		used += MAX(character_width(bytes + at, len), 1);
		if (used > width)
			break;
	}
	return at;
}

/* @text is from label_add_name(). If it is wider than @width, it ends in an ellipsis. */
static void add_xml_text(struct text text, size_t width, struct buf *out)
{
	bool fits = fitting_len(text, width) == text.len;
	size_t len = fits ? text.len : fitting_len(text, width - 1);

	for (size_t i = 0; i < len; i++) {
		char c = text.chars[i];

		if (c == '&')
			buf_add_str(out, "&amp;");
		else if (c == '<')
			buf_add_str(out, "&lt;");
		else if (c == '>')
			buf_add_str(out, "&gt;");
		else
			buf_add_char(out, c);
	}
	if (!fits)
		buf_add_str(out, "&#8230;");
}

static void add_figures(const struct report *report, const struct flame *flame)
{
	if (report->grouping->value) {
		report_add_value(report, flame->weight);
		buf_add_str(report->out, " in ");
	}
	report_add_count(report, flame->count, report->query->span ? "span" : "event");
}

/* Stacks are warm and other keys cool. A name has the same colour wherever it is. */
static void add_fill(const struct flame *flame, struct buf *out)
{
	uint64_t hash = 0;
	unsigned int hue, light;

	for (size_t i = 0; i < flame->name.len; i++)
		hash = (hash + (uint8_t)flame->name.chars[i]) * HASH_MULTIPLIER;
	hue = hash >> 58;
	light = hash >> 52 & 31;
	if (!flame->depth)
		buf_add_str(out, " fill=\"#d6d3d1\"");
	else if (flame->is_of_stack)
		buf_printf(out, " fill=\"#%02x%02x%02x\"", 255 - light / 2, 130 + hue * 3 / 2,
			   70 + light);
	else
		buf_printf(out, " fill=\"#%02x%02x%02x\"", 135 + light, 180 + hue / 2,
			   240 - hue / 2);
}

static void add_flame(const struct report *report, const struct flames *flames,
		      const struct flame *flame)
{
	double share = flame_share(flames, flame), width = share * GRAPH_WIDTH;
	double x = MARGIN + flame->start * GRAPH_WIDTH;
	double room = (width - 2 * PADDING) / CHARACTER_WIDTH;
	unsigned int y = HEADING_HEIGHT + (flames->depth - flame->depth) * ROW_HEIGHT;
	struct buf *out = report->out;

	buf_add_str(out, "<g><title>");
	add_xml_text(flame->name, MAX_TOOLTIP, out);
	buf_add_str(out, " (");
	add_figures(report, flame);
	buf_add_str(out, ", ");
	add_hundredths(100 * share, out);
	buf_add_str(out, "%)</title><rect");
	add_attribute("x", x, out);
	/* Wide frames are set apart, but narrow ones would fade away. */
	add_attribute("width", width - MIN(width / 8, 0.75), out);
	buf_printf(out, " y=\"%u\" height=\"%d\" rx=\"2\"", y, ROW_HEIGHT - 1);
	add_fill(flame, out);
	buf_add_str(out, "/>");
	if (room >= LEAST_LABEL) {
		buf_add_str(out, "<text");
		add_attribute("x", x + PADDING, out);
		buf_printf(out, " y=\"%u\">", y + BASELINE);
		add_xml_text(flame->name, (size_t)room, out);
		buf_add_str(out, "</text>");
	}
	buf_add_str(out, "</g>\n");
}

/* The words around the picture. */

static void begin_line(const char *class, unsigned int y, struct buf *out)
{
	buf_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%u\">", class, MARGIN, y);
}

static void add_line(const char *class, unsigned int y, const struct buf *text, struct buf *out)
{
	auto_buf struct buf escaped = { 0 };

	label_add_name(NULL, (struct text){ text->data, text->len }, "", &escaped);
	begin_line(class, y, out);
	add_xml_text((struct text){ escaped.data, escaped.len }, MAX_HEADING, out);
	buf_add_str(out, "</text>\n");
	out->failed |= text->failed || escaped.failed;
}

static void add_heading(const struct report *report)
{
	auto_buf struct buf text = { 0 };

	if (report->grouping->value)
		buf_printf(&text, "Sum of %s by ", column_name(report->grouping->value));
	else
		buf_add_str(&text, "Events by ");
	for (size_t i = 0; i < report->grouping->key_count; i++)
		buf_printf(&text, "%s%s", i ? ", " : "", column_name(report->grouping->keys[i]));
	add_line("heading", 26, &text, report->out);

	buf_clear(&text);
	buf_printf(&text, "%sflamegraph.svg", report->query->path);
	add_line("note", 45, &text, report->out);
}

static const char *why_empty(const struct report *report)
{
	if (report->table->count)
		return "no group's sum is above zero.";
	return "no event in view has these fields.";
}

/* Returns the height of the whole picture. */
static unsigned int add_footing(const struct report *report, const struct flames *flames,
				unsigned int y)
{
	struct buf *out = report->out;

	begin_line("note", y += ROW_HEIGHT, out);
	if (flames->count) {
		buf_add_str(out, "Total: ");
		add_figures(report, &flames->whole);
		buf_add_str(out, ". Point at a frame for its figures.");
	} else {
		buf_printf(out, "Nothing to show: %s",
			   flames->has_hidden ? "every frame is too narrow." : why_empty(report));
	}
	if (flames->count && flames->has_hidden)
		buf_add_str(out, " Frames too small to draw are counted in those below them.");
	buf_add_str(out, "</text>\n");
	if (flames->count && report->grouping->has_stack_key && !flames->has_stacks) {
		begin_line("note", y += ROW_HEIGHT, out);
		buf_add_str(out, "No event here has a stack. Record stacks, or try by=comm,event.");
		buf_add_str(out, "</text>\n");
	}
	if (flames->negative_count) {
		begin_line("warning", y += ROW_HEIGHT, out);
		report_add_count(report, flames->negative_count, "group");
		buf_add_str(out, " with a negative sum left out</text>\n");
	}
	if (report->table->is_inexact) {
		begin_line("warning", y += ROW_HEIGHT, out);
		buf_add_str(out, "Inexact: ");
		report_add_inexact(report);
		buf_add_str(out, "</text>\n");
	}
	if (!omissions_are_none(&report->table->omissions)) {
		begin_line("warning", y += ROW_HEIGHT, out);
		report_add_losses(report);
		buf_add_str(out, "</text>\n");
	}
	return y + MARGIN;
}

static void add_picture(const struct report *report, const struct flames *flames)
{
	unsigned int rows = flames->count ? flames->depth + 1 : 0, height;
	auto_buf struct buf footing = { 0 };
	struct report aside = *report;

	aside.out = &footing;
	height = add_footing(&aside, flames, HEADING_HEIGHT + rows * ROW_HEIGHT);
	buf_printf(report->out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\""
		   " viewBox=\"0 0 %d %u\">\n%s",
		   WIDTH, height, WIDTH, height, style);
	add_heading(report);
	if (rows)
		add_flame(report, flames, &flames->whole);
	array_for_each(flame, flames)
		add_flame(report, flames, flame);
	buf_add(report->out, footing.data, footing.len);
	buf_add_str(report->out, "</svg>\n");
	report->out->failed |= footing.failed;
}

static int write_flamegraph(const struct report *report, struct error *error)
{
	struct flames flames = { 0 };
	int err = flames_lay_out(&flames, report, LEAST_WIDTH / GRAPH_WIDTH);

	if (!err)
		add_picture(report, &flames);
	flames_deinit(&flames);
	return err ? fail_errno(error, err, "cannot lay out the flame graph") :
		     report_status(report, error);
}

const struct report_kind flamegraph_report = { labels_defaults, .write = write_flamegraph };
