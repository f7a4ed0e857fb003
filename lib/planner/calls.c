// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the kernel records of system calls besides their registers and results. */
#include "planner/internal.h"
#include "stage/span/span.h"

struct call_needs question_call_needs(const struct question *question)
{
	if (!query_has_span(question->query, SPAN_SYSCALL))
		return (struct call_needs){ 0 };
	return query_call_needs(question->query);
}
