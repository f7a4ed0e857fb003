// SPDX-License-Identifier: LGPL-2.1-or-later
// Sums, counts and shares as text. A sum is a BigInt.
/* exported Figures */
"use strict";

class Figures {
	constructor({ unit, noun }) {
		this.unit = unit;
		this.noun = noun;
	}

	static grouped(number) {
		return String(number).replace(/\B(?=(\d{3})+$)/g, ",");
	}

	// Three significant digits, as duration_print() has.
	static duration(sum) {
		const SECOND = BigInt(1e9), nanoseconds = Number(sum);

		if (nanoseconds >= 1e12)
			return `${Figures.grouped((sum + SECOND / BigInt(2)) / SECOND)} s`;
		const rounded = Number(nanoseconds.toPrecision(3));
		const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([least]) => rounded >= least) || [1, "ns"];

		return `${rounded / size} ${unit}`;
	}

	static share(part, whole) {
		const percent = 100 * Number(part) / Number(whole);

		return percent && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
	}

	count(count) {
		return `${Figures.grouped(count)} ${this.noun}${count === 1 ? "" : "s"}`;
	}

	brief({ sum, count }) {
		if (this.unit === "count")
			return this.count(count);
		return this.unit === "ns" ? Figures.duration(sum) : Figures.grouped(sum);
	}

	// What brief() leaves out.
	rest({ sum, count }) {
		if (this.unit === "count")
			return "";
		return `${this.unit === "ns" ? `${Figures.grouped(sum)} ns ` : ""}in ${this.count(count)}`;
	}
}
