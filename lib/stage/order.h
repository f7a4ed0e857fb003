/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Puts spans that come late back in order of time. It holds each until a batch's end_time has
 * passed it, or until it is the oldest and there is no more room.
 */
#pragma once

#include "stage/stage.h"

#define ORDER_MAX_SIZE (32 * MIB)

int order_stage_create(struct stage **ret, struct error *error);
