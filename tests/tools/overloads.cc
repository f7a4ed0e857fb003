// SPDX-License-Identifier: LGPL-2.1-or-later
/* Calls each function of a class a different number of times. It is built with no optimisation. */
namespace db
{
template <typename Key, typename Value> struct Table {
	int insert(Key key)
	{
		return key;
	}
	int insert(Key key, const char *text)
	{
		return key + *text;
	}
	int operator+(Value)
	{
		return 1;
	}
	int operator/(Value)
	{
		return 2;
	}
};
}

int main()
{
	db::Table<int, long> table;

	table.insert(7);
	for (int i = 0; i < 2; i++)
		table.insert(8, "");
	for (int i = 0; i < 4; i++)
		static_cast<void>(table + i);
	for (int i = 0; i < 5; i++)
		static_cast<void>(table / i);
	return 0;
}
