package catalog

import (
	"cmp"
	"context"
)

// defaultModel picks the model for a user who has not named one.
func (c *Catalog) defaultModel(ctx context.Context, ring keyring) (modelRef, error) {
	var firstErr error // from the first provider that the user set up
	try := func(p *provider) (modelRef, bool) {
		ch, err := c.providerDefault(ctx, ring, p)
		if err == nil {
			_, _, err = c.buildRoute(ctx, ring, ch)
		}
		firstErr = cmp.Or(firstErr, err)
		return ch, err == nil
	}

	for _, p := range c.providers {
		if p.configured && (p.BaseURL != "" || len(p.Models) > 0 || len(keyring{}.keys(p)) > 0) {
			if ch, ok := try(p); ok {
				return ch, nil
			}
		}
	}
	// If the user's own server is down, do not fall back: they have not agreed to send the conversation elsewhere.
	if firstErr != nil {
		return modelRef{}, firstErr
	}
	withKey := func(featured bool) (modelRef, bool) {
		for _, s := range c.services {
			if s.local() || s.featured() != featured {
				continue
			}
			if p := c.provider(s.id); p != nil && p.service != nil && ring.isSetUp(p) && len(ring.keys(p)) > 0 {
				if ch, ok := try(p); ok {
					return ch, true
				}
			}
		}
		return modelRef{}, false
	}
	if ch, ok := withKey(true); ok {
		return ch, nil
	}
	for _, l := range c.allServerModels(ctx, ring, c.serversToQuery()) {
		if len(l.models) > 0 {
			return modelRef{l.provider, l.models[0]}, nil
		}
		if l.present {
			firstErr = cmp.Or(firstErr, l.err())
		}
	}
	if firstErr == nil {
		if ch, ok := withKey(false); ok {
			return ch, nil
		}
	}
	if firstErr == nil && len(ring.damaged) > 0 {
		firstErr = &Error{Message: ring.damaged[0].Detail}
	}
	return modelRef{}, cmp.Or(firstErr, c.nothingSetUp())
}

func (c *Catalog) nothingSetUp() error {
	if c.replacesBuiltIn() {
		return errorf(`no model is set up: models.mode is "replace", so only models.providers in %s counts; add a provider there, or remove the mode`,
			c.cfg.Paths.Config)
	}
	migrate := ""
	if source := c.cfg.Paths.OpenClaw(); source != "" {
		migrate = "  - Copy the settings and keys in " + source + ": chela migrate openclaw\n"
	}
	return NotSetUp.errorf(`no model is set up yet. Any one of these will do:

%s  - Answer two or three questions: chela onboard
  - Use a ChatGPT plan or an OpenRouter account: chela login openai, or chela login openrouter
  - Set a key in the environment or in %s:
    ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY, DEEPSEEK_API_KEY, GEMINI_API_KEY...
  - Start Ollama or llama.cpp's llama-server on this machine; chela finds it.
  - Name another server: chela config set models.providers.mine.baseUrl http://HOST:PORT/v1

To see chela at work first, with no model: chela demo`, migrate, c.envFile())
}

// providerDefault picks a provider's default model: the first in the config, else in the catalogue,
// else on its server.
func (c *Catalog) providerDefault(ctx context.Context, ring keyring, p *provider) (modelRef, error) {
	listed := c.offeredModels(ring, p)
	if len(listed) > 0 && (len(p.Models) > 0 || c.planOf(ring, p) != nil) {
		return modelRef{p, listed[0]}, nil
	}
	e, err := c.endpoint(p, "")
	if err != nil {
		return modelRef{}, err
	}
	if len(listed) > 0 && !e.local {
		return modelRef{p, listed[0]}, nil
	}
	// If a hosted provider's address points at a local server, that server's models are used.
	l := c.serverModels(ctx, ring, p)
	if len(listed) > 0 && (len(l.models) == 0 || !l.selfHosted) {
		return modelRef{p, listed[0]}, nil
	}
	if len(l.models) == 0 {
		return modelRef{}, l.err()
	}
	return modelRef{p, l.models[0]}, nil
}
