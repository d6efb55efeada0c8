//go:build !goolm

package main

// Without the tag, mautrix would link the C library libolm. This line stops the build with a message that names the cure.
const _ int = "build this plugin with: go build -tags goolm"

func main() {}
