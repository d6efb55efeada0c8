package setup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/model/catalog"
	"chela/internal/model/provider"
)

const (
	freeCheckTokens = 32
	checkTimeout    = 45 * time.Second
	loadTimeout     = 5 * time.Minute // a local server may have to read its model from disk first
	// smallestWindow is the least that chela's prompt, its tools and a reply fit in.
	smallestWindow = 4096

	workspaceAdvice = "copy the id, which begins with wrkspc_, from Settings, Workspaces in Anthropic's console"
)

// Check asks the chosen model for one word, which costs a fraction of a cent, and saves nothing. It
// returns the model as provider/model. The error is a *Failure, or the context's.
func Check(ctx context.Context, cfg *config.Config, choice Choice) (ref string, err error) {
	ref, _, err = checkChoice(ctx, cfg, choice)
	return ref, err
}

// CheckAndFit is Check for a choice that is about to be saved. Where the key's plan allows fewer
// tokens in a minute than a request may have, it limits the model's window to the plan, tries
// again, and returns a note that says so.
func CheckAndFit(ctx context.Context, cfg *config.Config, choice *Choice) (note string, err error) {
	choice.ContextTokens = 0
	_, allowance, err := checkChoice(ctx, cfg, *choice)
	if allowance < smallestWindow {
		return "", err
	}
	fitted := *choice
	fitted.ContextTokens = allowance
	if _, _, err := checkChoice(ctx, cfg, fitted); err != nil {
		return "", err
	}
	*choice = fitted
	return fmt.Sprintf("This key's plan allows only %d tokens a minute, so requests are kept below that, and replies may have to wait. "+
		"With a larger plan, remove the model's contextTokens from the config.", allowance), nil
}

// checkChoice does the work of Check. It also returns the plan's allowance, if the request was refused for exceeding it.
func checkChoice(ctx context.Context, cfg *config.Config, choice Choice) (ref string, allowance int, err error) {
	t, err := newTrial(cfg, choice)
	if err != nil {
		return "", 0, err
	}
	route, err := t.route(ctx)
	if err != nil {
		return "", 0, err
	}
	timeout := checkTimeout
	if t.provider.Local {
		timeout = loadTimeout
	}
	// Providers count the output limit against the plan and the credit, so the check uses the limit of a real turn. A
	// local server has neither and may reason slowly, so it gets a small limit.
	req := llm.Request{Model: route.Model, Key: route.Keys[0], Messages: []llm.Message{llm.UserText("Say OK.")}}
	switch {
	case route.Model.Price.Free() && t.provider.Local:
		req.MaxTokens = freeCheckTokens
	case t.ContextTokens > 0:
		req.MaxTokens = min(route.Model.MaxTokens, t.ContextTokens/4)
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client := provider.New(cfg.Env.Get)
	defer client.Close()
	answered := false
	reply, err := client.Stream(limited, req, func(d llm.Delta) {
		// Any reasoning proves that the model works, so the request is stopped there to save money.
		if d.Thinking != "" {
			answered = true
			cancel()
		}
	})
	switch e, _ := errors.AsType[*llm.Error](err); {
	case ctx.Err() != nil:
		return "", 0, ctx.Err()
	case err == nil && !answered && isEmpty(reply):
		return "", 0, &Failure{
			FieldModel, describe(t.provider).Name + " answered, but with no text",
			fmt.Sprintf("choose a chat model, and check that %s speaks %s", catalog.Address(route.Model.BaseURL), route.Model.API),
		}
	case err == nil, answered, e != nil && e.Kind == llm.Overflow && e.Status == 0: // a model that reasons may be cut off before its first word
		return route.Model.Ref(), 0, nil
	case limited.Err() != nil:
		err = fmt.Errorf("no reply came within %s", timeout)
	case e != nil && e.RejectedPart == llm.PlanTooSmall:
		allowance = e.Allowance
	}
	return "", allowance, t.explain(route.Model, err)
}

// isEmpty reports whether a model ended its reply without a word. One that reached the output limit may have spent it on
// reasoning that its provider does not show.
func isEmpty(reply llm.Message) bool {
	return strings.TrimSpace(reply.Text()) == "" && reply.StopReason != llm.StopLength
}

func subscriptionFailure() *Failure {
	return &Failure{
		FieldKey, "that is a Claude subscription's token, which Anthropic takes only from its own apps",
		"make an API key at https://console.anthropic.com/settings/keys",
	}
}

func (t *trial) route(ctx context.Context) (llm.Route, error) {
	if err := t.needAccess(); err != nil {
		return llm.Route{}, err
	}
	ref, err := t.ref(ctx)
	if err != nil {
		return llm.Route{}, err
	}
	route, err := t.catalog.Resolve(ctx, t.agent, ref)
	if err != nil && ctx.Err() == nil {
		failure := &Failure{Field: FieldModel, Problem: t.secrets.Mask(err.Error())}
		if kind := catalog.KindOf(err); kind == catalog.NoKey || kind == catalog.UnusableKey {
			failure.Field = FieldKey
		}
		return route, failure
	}
	return route, err
}

func (t *trial) explain(model llm.Model, err error) *Failure {
	about, address := describe(t.provider), catalog.Address(model.BaseURL)
	e, ok := errors.AsType[*llm.Error](err)
	if ok && (e.RejectedPart == llm.SignIn || e.RejectedPart == llm.PlanLimit) { // These errors have their own advice.
		advice := e.Hint
		e.Hint = ""
		return &Failure{Problem: about.Name + ": " + t.secrets.Mask(e.Error()), Advice: advice}
	} else if ok {
		e.Hint = "" // the advice below takes its place
	}
	words := t.secrets.Mask(err.Error())
	f := &Failure{Problem: about.Name + ": " + strings.TrimSuffix(words, ".")}
	hosted := about.NeedsKey && t.BaseURL == ""
	switch {
	case !ok:
		f.Advice = "try again, and check the network if it lasts"
	case e.RejectedPart == llm.SubscriptionToken:
		return subscriptionFailure()
	case e.RejectedPart == llm.NeedsWorkspace && t.WorkspaceID == "":
		return &Failure{FieldWorkspaceID, "this key serves several workspaces, so Anthropic needs the id of one", workspaceAdvice}
	case t.WorkspaceID != "" && (e.RejectedPart == llm.NeedsWorkspace || strings.Contains(strings.ToLower(words), "workspace")):
		return &Failure{FieldWorkspaceID, "Anthropic does not take that workspace id with this key", workspaceAdvice}
	case e.RejectedPart == llm.NoQuota:
		return &Failure{FieldModel, "this key's plan does not include " + model.ID, "choose another model (a free Gemini key works with the Flash ones), or turn on billing"}
	case e.RejectedPart == llm.PlanTooSmall && e.Allowance >= smallestWindow && t.ContextTokens == 0:
		f.Problem = fmt.Sprintf("this key's plan allows %d tokens a minute, which is less than a request may have", e.Allowance)
		f.Advice = "run `chela onboard` and choose the model again, which keeps requests below that"
	case e.RejectedPart == llm.PlanTooSmall:
		f.Problem = fmt.Sprintf("this key's plan allows %d tokens a minute for %s, which is too few for chela", e.Allowance, model.ID)
		f.Field, f.Advice = FieldModel, "choose another model, or a larger plan"
	case e.Kind == llm.Auth:
		f.Field, f.Advice = FieldKey, "check that the key is whole, and is one for "+address
		if about.KeyPage != "" {
			f.Advice = "check that the key is whole, or make a new one at " + about.KeyPage
		}
	case e.Kind == llm.Billing:
		f.Advice = "add credit to the account, and try again"
	case e.Kind == llm.RateLimit:
		f.Advice = "wait a minute and try again; a new account may need credit first"
	case e.RejectedPart == llm.NoSuchModel && (hosted || strings.Contains(strings.ToLower(words), "model")):
		f.Field, f.Advice = FieldModel, fmt.Sprintf("check the name %q, or choose a model that this account may use", model.ID)
	case e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed:
		f.Field, f.Advice = FieldBaseURL, fmt.Sprintf("check that %s speaks %s; many addresses end in /v1", address, model.API)
	case e.Kind == llm.Transient && e.Status == 0 && !hosted:
		f.Field, f.Advice = FieldBaseURL, fmt.Sprintf("check that a server runs at %s, and speaks %s", address, model.API)
	case e.Kind == llm.Transient:
		f.Advice = "try again, and check the network and HTTPS_PROXY if it lasts"
	default:
		f.Field, f.Advice = FieldModel, "try another model"
	}
	return f
}
