// SPDX-License-Identifier: LGPL-2.1-or-later
/* count-words ROUNDS: a workload for profilers, with templates, virtual calls and exceptions. */
#include <algorithm>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace words
{
struct Counter {
	std::map<std::string, int> counts;

	virtual ~Counter() = default;
	virtual void add(const std::string &word);
};

__attribute__((noinline)) void Counter::add(const std::string &word)
{
	if (++counts[word] == 5)
		throw std::range_error(word);
}

template <typename Number> __attribute__((noinline)) Number median(std::vector<Number> numbers)
{
	std::sort(numbers.begin(), numbers.end());
	return numbers[numbers.size() / 2];
}
}

int main(int argc, char **argv)
{
	std::mt19937 random;
	unsigned long sum = 0;

	for (int round = argc > 1 ? std::stoi(argv[1]) : 0; round > 0; round--) {
		std::vector<unsigned int> numbers(20000);
		words::Counter counter;

		std::generate(numbers.begin(), numbers.end(), std::ref(random));
		for (unsigned int number : numbers) {
			try {
				counter.add(std::to_string(number % 10000));
			} catch (const std::range_error &) {
				sum++;
			}
		}
		sum += words::median(numbers);
	}
	return !sum;
}
