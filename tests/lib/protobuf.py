# SPDX-License-Identifier: LGPL-2.1-or-later
"""Takes protocol buffers apart by their fields' numbers."""

from collections import defaultdict


def varint(data, at):
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return value, at


def decode(data):
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7:
            assert tag & 7 == 2 and at + value <= len(data)
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def within(messages, *numbers):
    for number in numbers:
        messages = [decode(inner) for message in messages for inner in message[number]]
    return messages


def packed(data):
    numbers, at = [], 0
    while at < len(data):
        number, at = varint(data, at)
        numbers.append(number)
    return numbers
