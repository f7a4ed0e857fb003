// SPDX-License-Identifier: LGPL-2.1-or-later
/* As stack-tour.c, for what C++ adds. */
#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <string>

struct Shape {
	virtual ~Shape() = default;
	virtual std::string name(int size) const = 0;
};

struct Square : Shape {
	std::string name(int size) const override
	{
		return std::string(size, 's') + "quare";
	}
};

/* Its destructor runs in a landing pad. */
struct Witness {
	__attribute__((noinline)) ~Witness()
	{
		raise(SIGUSR2);
		raise(SIGUSR2);
	}
};

static __attribute__((noinline)) void give_up(int count)
{
	Witness witness;

	if (count)
		throw count;
}

int main(int argc, char **)
{
	std::map<std::string, int> sizes;
	Square square;
	const Shape *volatile shape = &square;
	std::function<void(int)> add = [&](int size) { sizes[shape->name(size)] = size; };
	int numbers[] = { 30, 20, 40 };

	std::for_each(numbers, numbers + 1, add);
	raise(SIGUSR2);
	std::sort(numbers, numbers + 3);
	std::for_each(numbers, numbers + 3, add);
	raise(SIGUSR2);
	try {
		give_up(argc);
	} catch (int) {
		return 0;
	}
	return 1;
}
