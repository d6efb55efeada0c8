package setup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"chela/internal/config"
	"chela/internal/llm"
	"chela/internal/provider"
	"chela/internal/provider/catalog"
)

const (
	checkTokens  = 32
	checkTimeout = 45 * time.Second
	loadTimeout  = 5 * time.Minute // a local server may have to read its model from disk first
)

// Check asks the chosen model for one word, which costs a fraction of a cent, and saves nothing. It
// returns the model as provider/model. The error is a *Failure, or the context's.
func Check(ctx context.Context, cfg *config.Config, choice Choice) (ref string, err error) {
	t, err := newTrial(cfg, choice)
	if err != nil {
		return "", err
	}
	route, err := t.route(ctx)
	if err != nil {
		return "", err
	}
	patience := checkTimeout
	if t.provider.Local {
		patience = loadTimeout
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client := provider.New(cfg.Env.Get)
	defer client.Close()
	_, err = client.Stream(limited, llm.Request{
		Model: route.Model, Key: route.Keys[0], MaxTokens: checkTokens, Messages: []llm.Message{llm.UserText("Say OK.")},
	}, nil)
	switch e, _ := errors.AsType[*llm.Error](err); {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err == nil, e != nil && e.Kind == llm.Overflow && e.Status == 0: // a model that reasons may be cut off before its first word
		return route.Model.Ref(), nil
	case limited.Err() != nil:
		err = fmt.Errorf("no reply came within %s", patience)
	}
	return "", t.explain(route.Model, err)
}

func (t *trial) route(ctx context.Context) (llm.Route, error) {
	if err := t.needKey(); err != nil {
		return llm.Route{}, err
	}
	ref, err := t.ref(ctx)
	if err != nil {
		return llm.Route{}, err
	}
	route, err := t.catalog.Resolve(ctx, t.agent, ref)
	if err != nil && ctx.Err() == nil {
		failure := &Failure{Field: FieldModel, Problem: t.secrets.Mask(err.Error())}
		if strings.Contains(failure.Problem, " key for ") {
			failure.Field = FieldKey
		}
		return route, failure
	}
	return route, err
}

func (t *trial) explain(model llm.Model, err error) *Failure {
	about, address := describe(t.provider), catalog.Address(model.BaseURL)
	words, _, _ := strings.Cut(t.secrets.Mask(err.Error()), " (from http") // the rest is the adapter's own advice
	f := &Failure{Problem: about.Name + ": " + strings.TrimSuffix(words, ".")}
	hosted := about.NeedsKey && t.BaseURL == ""
	e, ok := errors.AsType[*llm.Error](err)
	switch {
	case !ok:
		f.Advice = "try again, and check the network if it lasts"
	case e.Kind == llm.Auth:
		f.Field, f.Advice = FieldKey, "check that the key is whole, and is one for "+address
		if about.KeyPage != "" {
			f.Advice = "check that the key is whole, or make a new one at " + about.KeyPage
		}
	case e.Kind == llm.Billing:
		f.Advice = "add credit to the account, and try again"
	case e.Kind == llm.RateLimit:
		f.Advice = "wait a minute and try again; a new account may need credit first"
	case e.Culprit == llm.NoSuchModel && (hosted || strings.Contains(strings.ToLower(words), "model")):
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
