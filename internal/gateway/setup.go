package gateway

import (
	"errors"
	"fmt"

	"chela/internal/app/setup"
)

// setupOptions gives what there is to choose from, and the model that is in use already, if any.
func (s *Server) setupOptions(r *request) (any, error) {
	cfg := s.app.Config()
	model, _ := setup.Current(r.ctx, cfg) // having none is why set-up is open
	return object{
		"model": model, "providers": setup.Providers(r.ctx, cfg), "apis": setup.APIs(),
		"sandbox": setup.ProbeSandbox(cfg, ""), "timezone": cfg.Agents.Defaults.UserTimezone,
	}, nil
}

func (s *Server) setupModels(r *request, choice setup.Choice) (any, error) {
	models, err := setup.Models(r.ctx, s.app.Config(), choice)
	if err != nil {
		return setupFailure(err)
	}
	return object{"models": models}, nil
}

// setupApply tries the plan's model with a real call, saves the plan, and puts it in force.
func (s *Server) setupApply(r *request, plan setup.Plan) (any, error) {
	if plan.Model == nil {
		return nil, r.missing("model")
	}
	if _, err := setup.ParseTimezone(plan.Timezone); err != nil {
		return setupFailure(err)
	}
	note, err := setup.CheckAndFit(r.ctx, s.app.Config(), plan.Model)
	if err != nil {
		return setupFailure(err)
	}
	// Held throughout, so that no poll loads the files with only one of them written.
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	saved, err := setup.Apply(r.ctx, s.app.Config(), plan)
	if err != nil {
		return setupFailure(err)
	}
	if err := s.reload(); err != nil {
		return nil, badRequest("%s", s.app.Secrets.Mask(fmt.Sprintf("it was saved, but the config does not load: %v", err)))
	}
	return struct {
		setup.Saved
		Note string `json:"note,omitempty"`
	}{saved, note}, nil
}

// setupFailure answers with a choice's failure, which a form shows beside the field that it blames.
func setupFailure(err error) (any, error) {
	if failure, ok := errors.AsType[*setup.Failure](err); ok {
		return object{"failure": failure}, nil
	}
	return nil, refused(err)
}
