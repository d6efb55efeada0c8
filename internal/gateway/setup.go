package gateway

import (
	"errors"
	"fmt"

	"chela/internal/app/setup"
	"chela/internal/model/login"
)

// setupOptions returns the choices for the set-up form, and the model that is already in use, if any.
func setupOptions(r *request) (any, error) {
	cfg := r.app.Config()
	model, _ := setup.Current(r.ctx, cfg) // It is normal to have no model before set-up.
	return object{
		"model": model, "providers": setup.Providers(r.ctx, cfg), "apis": setup.APIs(),
		"sandbox": setup.ProbeSandbox(cfg, ""), "timezone": cfg.Agents.Defaults.UserTimezone,
		"offerSearch": cfg.Tools.Web.Search.Provider == "" && cfg.Tools.Web.Search.Service() == "model",
	}, nil
}

func setupModels(r *request, choice setup.Choice) (any, error) {
	models, err := setup.Models(r.ctx, r.app.Config(), choice)
	if err != nil {
		return setupFailure(err)
	}
	return object{"models": models}, nil
}

// setupApply tries the plan's model with a real call, saves the plan, and puts it in force.
func setupApply(r *request, plan setup.Plan) (any, error) {
	if plan.Model == nil {
		return nil, r.missing("model")
	}
	if _, err := setup.ParseTimezone(plan.Timezone); err != nil {
		return setupFailure(err)
	}
	note, err := setup.CheckAndFit(r.ctx, r.app.Config(), plan.Model)
	if err != nil {
		return setupFailure(err)
	}
	if plan.Search == setup.FreeSearch && !setup.ProbeSearchWith(r.ctx, r.app.Config(), plan.Model).Undecided {
		plan.Search = "" // The form offers it only for a model that has no search of its own.
	}
	// The lock keeps a poll from loading the config while only some of its files have been written.
	r.server.watch.mu.Lock()
	defer r.server.watch.mu.Unlock()
	saved, err := setup.Apply(r.ctx, r.app.Config(), plan)
	if err != nil {
		return setupFailure(err)
	}
	if err := r.server.reload(); err != nil {
		return nil, badRequest("%s", r.app.Secrets.Mask(fmt.Sprintf("it was saved, but the config does not load: %v", err)))
	}
	return struct {
		setup.Saved
		Note string `json:"note,omitempty"`
	}{saved, note}, nil
}

// setupFailure returns a failed set-up check as a result, so that the form can show it beside the field that caused
// it.
func setupFailure(err error) (any, error) {
	if failure, ok := errors.AsType[*setup.Failure](err); ok {
		return object{"failure": failure}, nil
	}
	return nil, blameConfig(err)
}

// providerSignIn names a provider to sign in to or out of, or a sign-in that has begun.
type providerSignIn struct {
	Provider string `json:"provider"`
	Account  string `json:"account"`
	ID       string `json:"id"`
	Pasted   string `json:"pasted"`
}

func setupSignIn(r *request, p providerSignIn) (any, error) {
	started, err := r.server.providerSignIns.Start(r.serverCtx, r.app.Config(), p.Provider, p.Account)
	return started, r.signInError(err)
}

func setupFinishSignIn(r *request, p providerSignIn) (any, error) {
	result, err := r.server.providerSignIns.Finish(r.ctx, p.ID, p.Pasted)
	return result, r.signInError(err)
}

func setupCancelSignIn(r *request, p providerSignIn) (any, error) {
	r.server.providerSignIns.Cancel(p.ID)
	return object{}, nil
}

func setupSignOut(r *request, p providerSignIn) (any, error) {
	provider, err := login.Find(p.Provider)
	if err != nil {
		return nil, r.signInError(err)
	}
	result, _, err := login.Out(r.serverCtx, r.app.Config(), provider)
	return result, r.signInError(err)
}

// signInError passes on why a sign-in failed, which is for the user to mend and no fault of the gateway's.
func (r *request) signInError(err error) error {
	if err == nil {
		return nil
	}
	return badRequest("%s", r.app.Secrets.Mask(err.Error()))
}
