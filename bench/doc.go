// Command bench measures the chela binary from outside: beside OpenClaw, or with "growth" as its
// store grows. docs/performance.md has the method and the figures.
package main
