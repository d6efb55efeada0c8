package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"chela/internal/base/signin"
	"chela/internal/base/texts"
	"chela/internal/core/llm"
	"chela/internal/model/credential"
)

const (
	// registrationClient is the client id with which any open-source tool asks OpenAI for one of its own.
	registrationClient = "dynamic_agent_client"
	planScope          = "chatgpt.tokens.use.direct"
	scopes             = "openid profile email offline_access resource.invoke " + planScope
)

// chatGPT signs in by https://developers.openai.com/siwc/token-sharing-open-source/sign-in. The sign-in that is in use
// is not touched until the new one has proved good.
func (f *flow) chatGPT(ctx context.Context, wanted string) (none credential.Session, err error) {
	saved, err := readAccounts(f.store.Path)
	if err != nil {
		return none, err
	}
	who, err := saved.pick(wanted)
	if err != nil {
		return none, err
	}
	server, err := f.discover(ctx)
	if err != nil {
		return none, err
	}
	if err := saved.write(); err != nil { // The host's id must be stored before its first use.
		return none, err
	}
	tokens, nonce, err := f.authorize(ctx, server, saved, who)
	if err != nil {
		return none, err
	}
	session := credential.Session{
		SignIn: credential.SignIn{TokenURL: server.token, RevokeURL: server.revoke, Resource: f.api},
		Access: tokens.Get("access_token").Str, Refresh: tokens.Get("refresh_token").Str, ClientID: who.ClientID,
		Expires: credential.Expiry(tokens.Get("expires_in").Float()),
	}
	f.store.Secrets.Add(session.Access, session.Refresh, tokens.Get("id_token").Str)
	if err := f.accept(ctx, server, tokens, nonce, saved, who); err != nil {
		_ = session.Revoke(ctx, f.client) // The tokens are dropped in any case.
		return none, err
	}
	session.Account = who.Label
	if session.Models, err = f.planModels(ctx, session.Access); err != nil {
		f.notes = append(f.notes, fmt.Sprintf("The plan's models could not be listed (%v), so chela offers those of OpenAI's API.", err))
	}
	return session, nil
}

// authorize takes the user through the browser, and trades the code for tokens.
func (f *flow) authorize(ctx context.Context, server issuer, saved *accounts, who *account) (tokens gjson.Result, nonce string, err error) {
	callback, err := signin.Listen(0, "/auth/callback")
	if err != nil {
		return tokens, "", err
	}
	defer callback.Close()
	nonce = rand.Text()
	query := url.Values{
		"client_id": {cmp.Or(who.ClientID, registrationClient)}, "ext_agent_host_id": {saved.HostID}, "response_type": {"code"},
		"redirect_uri": {callback.URL}, "scope": {scopes}, "resource": {f.api}, "state": {rand.Text()}, "nonce": {nonce},
	}
	// The optional id_token_hint is left out, because the address is printed, and shows in the list of processes.
	if who.ClientID == "" {
		query.Set("agent_name_hint", "chela")
	} else if who.Email != "" {
		query.Set("login_hint", who.Email)
	}
	if who.Declined {
		query.Set("prompt", "consent")
	}
	verifier := addChallenge(query)
	returned, err := callback.Await(ctx, server.authorize+"?"+query.Encode(), f.user)
	if err != nil {
		return tokens, "", err
	}
	switch issued := cmp.Or(returned.Get("client_id"), who.ClientID); {
	case issued == "" || issued == registrationClient:
		return tokens, "", errors.New("OpenAI did not finish registering chela; sign in again")
	case who.ClientID != "" && issued != who.ClientID:
		return tokens, "", errOtherAccount(who)
	case who.ClientID == "": // It is saved now, so that a failed exchange does not lead to a second registration.
		who.ClientID, saved.Accounts = issued, append(saved.Accounts, who)
		if err := saved.write(); err != nil {
			return tokens, "", err
		}
	}
	tokens, err = f.read(credential.PostForm(ctx, f.client, server.token, url.Values{
		"grant_type": {"authorization_code"}, "client_id": {who.ClientID}, "code": {returned.Get("code")}, "code_verifier": {verifier},
		"redirect_uri": {callback.URL}, "resource": {f.api},
	}))
	if err != nil {
		err = fmt.Errorf("OpenAI gave no tokens (%w); it needs a Plus or Pro plan, and `--account %s` signs in with another account", err, NewAccount)
	}
	return tokens, nonce, err
}

// accept checks who has signed in and what they allowed, and records both.
func (f *flow) accept(ctx context.Context, server issuer, tokens gjson.Result, nonce string, saved *accounts, who *account) error {
	id, err := f.verify(ctx, server, tokens.Get("id_token").Str, who.ClientID, nonce)
	if err != nil {
		return fmt.Errorf("the identity that OpenAI sent could not be verified: %w", err)
	}
	if who.Subject != "" && who.Subject != id.Subject {
		return errOtherAccount(who)
	}
	firstUse := who.Subject == "" || who.Declined
	who.Subject, who.Email = id.Subject, texts.Line(id.Email, 200)
	who.Declined = !slices.Contains(strings.Fields(tokens.Get("scope").Str), planScope)
	saved.use(who)
	switch err := saved.write(); {
	case err != nil:
		return err
	case who.Declined:
		return errors.New("chela was not allowed to use your ChatGPT plan; sign in again and allow it, or give `chela onboard` an API key")
	case tokens.Get("access_token").Str == "" || tokens.Get("refresh_token").Str == "":
		return errors.New("OpenAI's answer lacks a token; sign in again")
	case firstUse:
		f.notes = append(f.notes, "You're using your ChatGPT plan. Requests to OpenAI's models count against it, and no API key is charged.\nManage usage at "+llm.PlanUsagePage)
	}
	return nil
}

func errOtherAccount(who *account) error {
	return fmt.Errorf("that is not the account %s; to add another, run `chela login openai --account %s`", who.Label, NewAccount)
}

// planModels lists the models that the plan offers, in OpenAI's order.
func (f *flow) planModels(ctx context.Context, access string) (models []string, err error) {
	answer, err := f.call(ctx, f.api+"/models", access, "")
	for _, m := range answer.Get("models").Array() {
		if slug := m.Get("slug").Str; m.Get("visibility").Str == "list" && slug != "" && texts.Line(slug, 200) == slug {
			models = append(models, slug)
		}
	}
	if err == nil && models == nil {
		err = errors.New("the list is empty")
	}
	return models, err
}
