package catalog

import (
	"cmp"
	"context"
)

// firstSetUp picks the model for a user who has named none.
func (c *Catalog) firstSetUp(ctx context.Context, ring keyring) (choice, error) {
	var fault error // of the first provider that the user meant to work
	try := func(p *provider) (choice, bool) {
		ch, err := c.defaultOf(ctx, ring, p)
		if err == nil {
			_, _, err = c.examine(ctx, ring, ch)
		}
		fault = cmp.Or(fault, err)
		return ch, err == nil
	}

	for _, p := range c.providers {
		if p.configured && (p.BaseURL != "" || len(p.Models) > 0 || len(keyring{}.keys(p)) > 0) {
			if ch, ok := try(p); ok {
				return ch, nil
			}
		}
	}
	// Someone whose own server is down has not agreed to send the conversation elsewhere.
	if fault != nil {
		return choice{}, fault
	}
	withKey := func(featured bool) (choice, bool) {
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
		return choice{}, false
	}
	if ch, ok := withKey(true); ok {
		return ch, nil
	}
	for _, o := range c.askAll(ctx, ring, c.servers()) {
		if len(o.models) > 0 {
			return choice{o.provider, o.models[0]}, nil
		}
		if o.present {
			fault = cmp.Or(fault, o.fault())
		}
	}
	if fault == nil {
		if ch, ok := withKey(false); ok {
			return ch, nil
		}
	}
	if fault == nil && len(ring.damaged) > 0 {
		fault = &Error{Message: ring.damaged[0].Detail}
	}
	return choice{}, cmp.Or(fault, c.nothingSetUp())
}

func (c *Catalog) nothingSetUp() error {
	if c.replaced() {
		return errorf(`no model is set up: models.mode is "replace", so only models.providers in %s counts; add a provider there, or remove the mode`,
			c.cfg.Paths.Config)
	}
	migrate := ""
	if source := c.cfg.Paths.OpenClaw(); source != "" {
		migrate = "  - Copy the settings and keys in " + source + ": chela migrate openclaw\n"
	}
	return NotSetUp.errorf(`no model is set up yet. Any one of these will do:

%s  - Answer two or three questions: chela onboard
  - Set a key in the environment or in %s:
    ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY, DEEPSEEK_API_KEY, GEMINI_API_KEY...
  - Start Ollama or llama.cpp's llama-server on this machine; chela finds it.
  - Name another server: chela config set models.providers.mine.baseUrl http://HOST:PORT/v1

To see chela at work first, with no model: chela demo`, migrate, c.envFile())
}

// defaultOf picks a provider's model: the config's first, the catalogue's first, or the server's.
func (c *Catalog) defaultOf(ctx context.Context, ring keyring, p *provider) (choice, error) {
	listed := c.listed(p)
	if len(listed) > 0 && len(p.Models) > 0 {
		return choice{p, listed[0]}, nil
	}
	e, err := c.endpoint(p, "")
	if err != nil {
		return choice{}, err
	}
	if len(listed) > 0 && !e.local {
		return choice{p, listed[0]}, nil
	}
	// A hosted provider's name with the address of a local server stands for that server's models.
	o := c.ask(ctx, ring, p)
	if len(listed) > 0 && (len(o.models) == 0 || !o.selfHosted) {
		return choice{p, listed[0]}, nil
	}
	if len(o.models) == 0 {
		return choice{}, o.fault()
	}
	return choice{p, o.models[0]}, nil
}
