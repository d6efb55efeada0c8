package catalog

import (
	"cmp"
	"strconv"
	"strings"

	"chela/internal/config"
)

// Where a model's window came from.
const (
	fromConfig    = "config"
	fromServer    = "server"
	fromCatalogue = "catalogue"
	fromDefault   = "default"
	fromRequest   = "request"
)

const (
	hostedWindow = 128_000 // a hosted model that is smaller says so, and compaction follows
	localWindow  = 32_768
	// Ollama's window on all but large GPUs. It cuts longer prompts without a word, so a guess must be low.
	ollamaWindow = 4096
)

// window returns the window in force. The config may ask for less than a server has, but for
// more only where a request sets the window.
func (c *Catalog) window(ch choice, e endpoint, known spec, said facts) (tokens int, source string) {
	entry := ch.provider.entry(ch.id)
	switch {
	case e.api == apiOllama && !said.remote:
		tokens, source = requestedOllamaWindow(c.cfg.Env, entry, said)
	case said.window > 0 && (entry.ContextWindow == 0 || said.window < entry.ContextWindow):
		tokens, source = said.window, fromServer
	case entry.ContextWindow > 0:
		tokens, source = entry.ContextWindow, fromConfig
	case (said.kind == ollama || e.kind == ollama) && e.host == nil:
		tokens, source = unloadedOllamaWindow(c.cfg.Env, said)
	case known.ContextWindow > 0 && known.ID != "":
		tokens, source = known.ContextWindow, fromCatalogue
	case e.local && (known.ContextWindow == 0 || ch.provider.service == nil || !ch.provider.service.local()):
		tokens, source = localWindow, fromDefault
	default:
		tokens, source = cmp.Or(known.ContextWindow, hostedWindow), fromDefault
	}
	if entry.ContextTokens > 0 && (entry.ContextTokens < tokens || source == fromDefault) {
		return entry.ContextTokens, fromConfig
	}
	return tokens, source
}

// requestedOllamaWindow picks the window that requests ask Ollama for. One that is loaded and large
// enough is kept, since a change has the model loaded again.
func requestedOllamaWindow(env config.Env, entry config.Model, said facts) (tokens int, source string) {
	tokens, source = unloadedOllamaWindow(env, said)
	switch set := cmp.Or(entry.ContextWindow, entry.ContextTokens); {
	case set > 0:
		tokens, source = set, fromConfig
	case said.set > 0:
		tokens, source = said.set, fromServer
	case source == fromConfig:
	case said.window > localWindow:
		tokens, source = said.window, fromServer
	default:
		tokens, source = localWindow, fromRequest
	}
	if said.trained > 0 && said.trained < tokens {
		return said.trained, fromServer
	}
	return tokens, source
}

// unloadedOllamaWindow foresees the window that Ollama will give a model when no request sets one.
func unloadedOllamaWindow(env config.Env, said facts) (tokens int, source string) {
	tokens, source = ollamaWindow, fromDefault
	if n, err := strconv.Atoi(strings.TrimSpace(env["OLLAMA_CONTEXT_LENGTH"])); err == nil && n > 0 {
		tokens, source = n, fromConfig
	}
	return min(tokens, cmp.Or(said.trained, tokens)), source
}
