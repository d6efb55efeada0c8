// Package restrict takes rights away from a Linux thread, and so from the programs that it starts. It wraps
// Landlock, seccomp and capabilities. On other systems it is empty.
package restrict
