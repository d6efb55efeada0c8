package builtin

import (
	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/model/catalog"
)

// modelChecker checks a config's models against the catalogue.
type modelChecker struct{}

func (modelChecker) ForConfig(cfg *config.Config) func(config.Agent, string) *config.Problem {
	models := catalog.New(cfg, new(secret.Set))
	return func(agent config.Agent, ref string) *config.Problem {
		err := models.Check(agent, ref)
		if err == nil {
			return nil
		}
		p := &config.Problem{Message: err.Error(), Typo: catalog.KindOf(err) == catalog.MisspeltProvider}
		if p.Typo || catalog.KindOf(err) == catalog.UnknownProvider {
			p.Kind = config.UnknownProvider
		}
		return p
	}
}
