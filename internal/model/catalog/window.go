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
	hostedWindow = 128_000 // a hosted model with a smaller window returns an error, which triggers compaction
	localWindow  = 32_768
	// ollamaWindow is Ollama's default on all but large GPUs. Ollama silently truncates longer
	// prompts, so the guess must be low.
	ollamaWindow = 4096
)

// window returns a model's context window and where that number came from. The config may set a smaller window
// than the server has, but a larger one only if the protocol lets a request set the window.
func (c *Catalog) window(ch modelRef, e endpoint, known spec, info modelInfo) (tokens int, source string) {
	entry := ch.provider.entry(ch.id)
	switch {
	case e.api == apiOllama && !info.remote:
		tokens, source = requestedOllamaWindow(c.cfg.Env, entry, info)
	case info.window > 0 && (entry.ContextWindow == 0 || info.window < entry.ContextWindow):
		tokens, source = info.window, fromServer
	case entry.ContextWindow > 0:
		tokens, source = entry.ContextWindow, fromConfig
	case (info.kind == ollama || e.kind == ollama) && e.hostedBy == nil:
		tokens, source = unloadedOllamaWindow(c.cfg.Env, info)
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

// requestedOllamaWindow picks the window that requests ask Ollama for. If the model is already loaded with a large
// enough window, that window is kept, since changing it makes Ollama reload the model.
func requestedOllamaWindow(env config.Env, entry config.Model, info modelInfo) (tokens int, source string) {
	tokens, source = unloadedOllamaWindow(env, info)
	switch set := cmp.Or(entry.ContextWindow, entry.ContextTokens); {
	case set > 0:
		tokens, source = set, fromConfig
	case info.modelfileWindow > 0:
		tokens, source = info.modelfileWindow, fromServer
	case source == fromConfig:
	case info.window > localWindow:
		tokens, source = info.window, fromServer
	default:
		tokens, source = localWindow, fromRequest
	}
	if info.maxWindow > 0 && info.maxWindow < tokens {
		return info.maxWindow, fromServer
	}
	return tokens, source
}

// unloadedOllamaWindow predicts the window that Ollama will give a model when the request sets none.
func unloadedOllamaWindow(env config.Env, info modelInfo) (tokens int, source string) {
	tokens, source = ollamaWindow, fromDefault
	if n, err := strconv.Atoi(strings.TrimSpace(env["OLLAMA_CONTEXT_LENGTH"])); err == nil && n > 0 {
		tokens, source = n, fromConfig
	}
	return min(tokens, cmp.Or(info.maxWindow, tokens)), source
}
