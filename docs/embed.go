// Package docs holds the manual, so that the binary can show it to its own agent.
package docs

import "embed"

// Pages are the manual's Markdown files.
//
//go:embed *.md
var Pages embed.FS
