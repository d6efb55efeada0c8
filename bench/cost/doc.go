// Package cost replays made-up days through the whole program on a simulated clock, and prices them. The results depend
// on no machine, so they are tests. CHELA_TEST_DAYS sets the number of days; docs/performance.md has the figures.
package cost
