// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/ringless/ringless.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "source/kernel/architecture.h"
#include "source/ringless/streams.h"

/* Nothing says how wide the kernel's word is, and an address of either width fits in this. */
static const struct subbuf_layout layout = { { HOST_BIG_ENDIAN, 8 },
					     .size = 4 * KIB,
					     .commit_size = 8,
					     .data_offset = SUBBUF_COMMIT_OFFSET + 8 };

struct ringless {
	struct source source;
	struct instance root; /* it has no events, and cannot be read */
	struct tracefs_refusal refusal;
	struct sampler_thread *sampler_thread;
	struct drain_thread *drain_thread;
	_Atomic uint64_t runs;
};

static struct ringless *ringless_of(struct source *source)
{
	return container_of(source, struct ringless, source);
}

static bool is_root(const struct instance *instance)
{
	return instance == instance->source->root;
}

static void ref_instance(struct instance *instance)
{
	if (!is_root(instance))
		ringless_instance_ref(instance);
}

static void unref_instance(struct instance *instance)
{
	if (!is_root(instance))
		ringless_instance_unref(instance);
}

static int open_streams(struct instance *instance, const struct stream_request *request,
			struct stream_set *ret, struct error *error)
{
	if (is_root(instance))
		return source_check_tracefs(instance->source, error);
	ret->layout = layout;
	return ringless_open_streams(ringless_instance_of(instance),
				     ringless_of(instance->source)->drain_thread, request, ret,
				     error);
}

static int read_text(struct instance *instance, enum source_text text, struct buf *out)
{
	auto_close int fd = -1;

	if (text == TEXT_HEADER_PAGE)
		subbuf_layout_print(&layout, out);
	if (text != TEXT_KALLSYMS)
		return 0;
	fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? last_errno() : file_read_fd(fd, ADDRESS_TABLE_MAX_SIZE, out);
}

/* A started trace has no status file. */
static int status(struct instance *instance, const struct cpu_set *cpus,
		  struct instance_status *ret, struct error *error)
{
	return source_check_tracefs(instance->source, error);
}

static int each_event(struct source *source, event_visitor *visit, void *context)
{
	return 0;
}

static bool has_met(struct source *source, struct instance *instance, const struct event_type *type)
{
	return !instance ||
	       (!is_root(instance) && type == ringless_instance_of(instance)->sample_type);
}

static void destroy(struct source *source)
{
	struct ringless *ringless = ringless_of(source);

	drain_thread_stop(ringless->drain_thread);
	sampler_thread_stop(ringless->sampler_thread);
	source_deinit(source);
	free(ringless);
}

static int start(struct ringless *ringless, const struct source_ops *ops, struct error_log *log,
		 struct error *error)
{
	struct utsname host;
	int err;

	if (!uname(&host))
		source_state_machine(&ringless->source, host.machine, strlen(host.machine));
	err = source_init(&ringless->source, ops, layout.abi, log, error);
	if (err)
		return err;
	/* Without /sys nothing can be sampled either, and the first cause is the one to tell. */
	if (read_cpus("present", &ringless->root.cpus))
		return source_check_tracefs(&ringless->source, error);
	err = sampler_thread_start(&ringless->sampler_thread);
	if (!err)
		err = drain_thread_start(-1, NULL, NULL, &ringless->drain_thread);
	return err ? fail_errno(error, err, "cannot start a thread") : 0;
}

int ringless_open(struct tracefs_refusal refusal, struct error_log *log, struct source **ret,
		  struct error *error)
{
	static const struct source_ops ops = { .destroy = destroy,
					       .ref_instance = ref_instance,
					       .unref_instance = unref_instance,
					       .open_streams = open_streams,
					       .read_text = read_text,
					       .status = status,
					       .each_event = each_event,
					       .has_met = has_met };
	struct ringless *ringless = calloc(1, sizeof(*ringless));
	int err;

	if (!ringless)
		return fail_no_memory(error);
	ringless->refusal = refusal;
	ringless->root = (struct instance){ &ringless->source, .name = "" };
	ringless->source.root = &ringless->root;
	ringless->source.is_live = true;
	ringless->source.file_search.is_live = true;
	ringless->source.tracefs_refusal = &ringless->refusal;
	err = start(ringless, &ops, log, error);
	if (err)
		destroy(&ringless->source);
	else
		*ret = &ringless->source;
	return err;
}

int ringless_start(struct source *source, const struct ringless_trace *trace, struct instance **ret,
		   struct error *error)
{
	struct ringless *ringless = ringless_of(source);

	return ringless_instance_create(source, trace, ringless->sampler_thread, ringless->runs++,
					ret, error);
}
