// SPDX-License-Identifier: LGPL-2.1-or-later
#include "options.h"

#include <getopt.h>
#include <grp.h>

#include "base/parse.h"

#define MAX_OPTION_LISTS 64
#define MIN_LIMIT (4 * KIB)

const char options_help[] =
	"usage: mount.tracefs-view [SOURCE] DIR [-sfnv] [-o OPTION,...]\n"
	"\n"
	"Mounts the kernel's trace buffers, or a saved trace, as files. Read DIR/README.\n"
	"SOURCE is none (the default), a tracefs mount point or a copy of one, a\n"
	"trace.dat file, or a recording. See mount.tracefs-view(8).\n"
	"\n"
	"  instance=NAME          mount this instance, creating it if need be\n"
	"  enable=SPEC[+SPEC...]  enable events (sched:sched_switch, irq:*) while mounted\n"
	"  keep=SIZE              consumed data to keep, such as 64M\n"
	"  frozen_max=SIZE        memory that open files which end may hold\n"
	"  record=DIR             also write every event to DIR\n"
	"  record_max=SIZE        drop the oldest of the recording past SIZE\n"
	"  record_io=pwrite       record without io_uring\n"
	"  nommap                 read() the rings rather than map them\n"
	"  allow_other,gid=GROUP  let that group read\n"
	"  foreground             do not daemonize; log to stderr\n";

/*
 * What mount(8) and mount.fuse3 pass on, from fstab or, for a remount, from the kernel. The mount
 * is read-only, nosuid and nodev regardless.
 */
static const char *const generic_words[] = {
	"rw",
	"ro",
	"defaults",
	"auto",
	"noauto",
	"user",
	"nouser",
	"users",
	"owner",
	"group",
	"exec",
	"noexec",
	"suid",
	"nosuid",
	"dev",
	"nodev",
	"atime",
	"noatime",
	"diratime",
	"nodiratime",
	"relatime",
	"norelatime",
	"strictatime",
	"nostrictatime",
	"lazytime",
	"nolazytime",
	"sync",
	"async",
	"dirsync",
	"nofail",
	"_netdev",
	"silent",
	"loud",
	"comment",
	"user_id",
	"group_id",
	"default_permissions",
	"",
};

static bool is_generic(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_words); i++)
		if (!strcmp(key, generic_words[i]))
			return true;
	return skip_prefix(key, "x-") || skip_prefix(key, "X-");
}

static int set_size(const char *key, const char *value, uint64_t *ret, struct error *error)
{
	if (!parse_size(value, ret) || *ret < MIN_LIMIT)
		return fail(error, -EINVAL, "%s=%s: give a size of 4K or more, such as 64M or 1G",
			    key, value);
	return 0;
}

static int set_group(struct options *options, const char *value, struct error *error)
{
	const struct group *group;
	uint64_t number;

	options->has_gid = true;
	if (parse_number(value, &number) && number < UINT32_MAX) {
		options->gid = number;
		return 0;
	}
	group = getgrnam(value);
	if (!group)
		return fail(error, -EINVAL, "gid=%s: no such group: give a group's name or number",
			    value);
	options->gid = group->gr_gid;
	return 0;
}

static bool *find_flag(struct options *options, const char *key)
{
	return !strcmp(key, "foreground")  ? &options->stays_in_foreground :
	       !strcmp(key, "allow_other") ? &options->allows_group :
	       !strcmp(key, "nommap")	   ? &options->live.never_maps :
	       !strcmp(key, "remount")	   ? &options->is_remount :
					     NULL;
}

/* Returns -ENOENT for a key that it does not know. */
static int set_value(struct options *options, const char *key, const char *value,
		     struct error *error)
{
	if (!strcmp(key, "keep"))
		return set_size(key, value, &options->live.keep, error);
	if (!strcmp(key, "frozen_max"))
		return set_size(key, value, &options->live.frozen_max, error);
	if (!strcmp(key, "record_max"))
		return set_size(key, value, &options->record.max_size, error);
	if (!strcmp(key, "gid"))
		return set_group(options, value, error);
	if (!strcmp(key, "record_io")) {
		options->record.avoids_uring = !strcmp(value, "pwrite");
		if (!options->record.avoids_uring && strcmp(value, "auto") != 0)
			return fail(error, -EINVAL, "record_io=%s: give auto or pwrite", value);
	} else if (!strcmp(key, "instance")) {
		options->live.instance = value;
	} else if (!strcmp(key, "record")) {
		options->record.path = value;
	} else if (!strcmp(key, "enable")) {
		buf_printf(&options->events, "%s%s", options->events.len ? "+" : "", value);
	} else {
		return -ENOENT;
	}
	return *value ? 0 : fail(error, -EINVAL, "%s= needs a value: see --help", key);
}

static int parse_list(struct options *options, char *list, bool is_sloppy, struct error *error)
{
	while (list) {
		char *value = strsep(&list, ","), *key = strsep(&value, "=");
		bool *flag = find_flag(options, key);
		int err = 0;

		if (flag && value)
			return fail(error, -EINVAL, "%s takes no value: see --help", key);
		if (flag)
			*flag = true;
		else if (!is_generic(key))
			err = set_value(options, key, value ?: "", error);
		if (err == -ENOENT)
			err = is_sloppy ?
				      0 :
				      fail(error, -EINVAL, "unknown option '%s': %ssee --help", key,
					   options->events.len && !value ?
						   "join events with +, or " :
						   "");
		if (err)
			return err;
	}
	return 0;
}

static int check(const struct options *options, struct error *error)
{
	if (options->events.failed || options->strings.failed)
		return fail_no_memory(error);
	if (options->has_gid && !options->allows_group)
		return fail(error, -EINVAL, "gid= does nothing alone: add allow_other");
	if (options->record.max_size && !options->record.path)
		return fail(error, -EINVAL, "record_max= does nothing alone: add record=DIR");
	return 0;
}

int options_parse(int argc, char **argv, struct options *ret, struct error *error)
{
	static const struct option long_options[] = { { "help", no_argument, NULL, 'h' },
						      { "version", no_argument, NULL, 'V' },
						      { 0 } };
	const char *names[3] = { 0 };
	char *lists[MAX_OPTION_LISTS];
	size_t list_count = 0, name_count = 0;
	bool is_sloppy = false;
	int letter, err = 0;

	*ret = (struct options){ .gid = getgid() };
	while ((letter = getopt_long(argc, argv, "-:sfnvhVo:t:N:", long_options, NULL)) != -1) {
		if (letter == '?' || letter == ':' || list_count == MAX_OPTION_LISTS)
			return fail(error, -EINVAL, "cannot make sense of '%s': see --help",
				    argv[optind - 1]);
		if (letter == 1 && name_count < ARRAY_SIZE(names))
			names[name_count++] = optarg;
		if (letter == 'o')
			lists[list_count++] = arena_copy(&ret->strings, optarg, strlen(optarg));
		if (letter == 'N')
			ret->namespace = optarg;
		is_sloppy |= letter == 's';
		ret->only_checks |= letter == 'f';
		ret->is_verbose |= letter == 'v';
		ret->wants_help |= letter == 'h';
		ret->wants_version |= letter == 'V';
	}
	while (optind < argc && name_count < ARRAY_SIZE(names))
		names[name_count++] = argv[optind++];
	if (ret->wants_help || ret->wants_version)
		return 0;
	if (name_count != 1 && name_count != 2)
		return fail(error, -EINVAL,
			    "give a mount point, and at most one source before it: see --help");
	ret->source = name_count == 2 ? names[0] : NULL;
	ret->directory = names[name_count - 1];

	for (size_t i = 0; i < list_count && !err; i++)
		err = parse_list(ret, lists[i], is_sloppy, error);
	return err ?: check(ret, error);
}

void options_deinit(struct options *options)
{
	buf_deinit(&options->events);
	arena_deinit(&options->strings);
}
