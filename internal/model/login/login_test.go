package login

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/model/credential"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakelogin"
)

// rig is a state folder, the providers, and a user who signs in on another machine and pastes the address.
type rig struct {
	*testing.T
	*fakelogin.Server
	cfg    *config.Config
	pasted string
	edit   *strings.Replacer // changes the address before it is pasted
}

func newRig(t *testing.T) *rig {
	r, state := &rig{T: t, Server: fakelogin.New(t), edit: strings.NewReplacer()}, t.TempDir()
	check.WriteFile(t, filepath.Join(state, config.CatalogueFile), r.Catalogue())
	var err error
	r.cfg, err = config.Load(config.Env{"HOME": state, "CHELA_STATE_DIR": state}, config.Registry{})
	check.Must(t, err)
	return r
}

func (r *rig) Visit(page string) { r.pasted = r.edit.Replace(r.Approve(page)) }

func (r *rig) Paste(_ context.Context, problem error) (string, error) {
	if problem != nil {
		r.Error(problem)
		return "", io.EOF
	}
	return r.pasted, nil
}

func (r *rig) in(account string) (Result, error) { return In(r.Context(), r.cfg, OpenAI, account, r) }

func (r *rig) mustIn(account string) Result {
	r.Helper()
	result, err := r.in(account)
	check.Must(r, err)
	return result
}

func (r *rig) stored() string { return check.ReadIfAny(credential.Path(r.cfg.Paths.State, "main")) }

func TestChelaRegistersOnceAndKeepsThatAfterASignOut(t *testing.T) {
	r := newRig(t)
	first := r.mustIn("")
	check.Equal(t, []any{first.Account, first.Models}, []any{"ada@example.com", []string{"gpt-6.1-sol", "gpt-6-luna"}})
	check.Contains(t, first.Notes, "using your ChatGPT plan")

	out, wasIn, err := Out(t.Context(), r.cfg, OpenAI)
	check.Equal(t, []any{out.Notes, wasIn, err}, []any{[]string(nil), true, nil})
	check.Omits(t, r.stored(), "plan-")
	r.With(func(s *fakelogin.State) { check.Equal(t, len(s.Refresh), 0, "tokens left at OpenAI") })

	check.Equal(t, r.mustIn("").Notes, nil, "the second welcome")
	r.With(func(s *fakelogin.State) {
		check.Contains(t, s.Pages[1].Encode(), "client_id=oaiapp_", "login_hint=ada")
		check.Equal(t, s.Pages[1]["ext_agent_host_id"], s.Pages[0]["ext_agent_host_id"])
		s.Down = true
	})
	out, _, err = Out(t.Context(), r.cfg, OpenAI)
	check.Must(t, err)
	check.Contains(t, out.Notes, "did not confirm")
	check.Omits(t, r.stored(), "plan-")
}

func TestAFailedSignInLeavesTheOneInUse(t *testing.T) {
	r := newRig(t)
	r.mustIn("")
	before := r.stored()
	for want, spoil := range map[string]func(*fakelogin.State){
		"signature is invalid": func(s *fakelogin.State) { s.Forged = true },
		"another sign-in":      func(s *fakelogin.State) { s.Claims = map[string]any{"nonce": "old"} },
		"audience":             func(s *fakelogin.State) { s.Claims = map[string]any{"aud": "other"} },
		"issuer":               func(s *fakelogin.State) { s.Claims = map[string]any{"iss": "other"} },
		"expired":              func(s *fakelogin.State) { s.Claims = map[string]any{"exp": 1} },
		"--account new":        func(s *fakelogin.State) { s.Claims = map[string]any{"sub": "other"} },
		"HTTP 503":             func(s *fakelogin.State) { s.Down = true },
	} {
		r.With(func(s *fakelogin.State) {
			s.Forged, s.Claims, s.Down = false, nil, false
			spoil(s)
		})
		_, err := r.in("")
		check.ErrorContains(t, err, want)
	}
	r.edit = strings.NewReplacer("?", "?client_id=oaiapp_other&")
	_, err := r.in("")
	check.ErrorContains(t, err, "not the account")
	r.edit = strings.NewReplacer("client_id=", "dropped=")
	_, err = r.in(NewAccount)
	check.ErrorContains(t, err, "did not finish registering")
	check.Equal(t, r.stored(), before)
}

func TestConsentIsAskedForAgainOnlyAfterItWasWithheld(t *testing.T) {
	r := newRig(t)
	var granted string
	r.With(func(s *fakelogin.State) { granted, s.Scope = s.Scope, "openid profile email" })
	_, err := r.in("")
	check.ErrorContains(t, err, "not allowed to use your ChatGPT plan")
	check.Equal(t, r.stored(), "")
	r.With(func(s *fakelogin.State) { s.Scope = granted })
	r.mustIn("")
	r.mustIn("")
	r.With(func(s *fakelogin.State) {
		check.Equal(t, []string{s.Pages[0].Get("prompt"), s.Pages[1].Get("prompt"), s.Pages[2].Get("prompt")}, []string{"", "consent", ""})
	})
}

func TestEachWorkspaceHasARegistrationOfItsOwn(t *testing.T) {
	r := newRig(t)
	labels := []string{r.mustIn("").Account, r.mustIn("New").Account, r.mustIn("").Account, r.mustIn("ADA@example.com").Account}
	check.Equal(t, labels, []string{"ada@example.com", "ada@example.com/2", "ada@example.com/2", "ada@example.com"})
	_, err := r.in("bob")
	check.ErrorContains(t, err, "ada@example.com/2, ada@example.com or new")
}
