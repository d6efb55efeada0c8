package login

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"chela/internal/base/signin"
	"chela/internal/model/credential"
)

// openRouter gets an API key by https://openrouter.ai/docs/guides/overview/auth/oauth.
func (f *flow) openRouter(ctx context.Context) (none credential.Session, err error) {
	// The random path does the work of a state, which OpenRouter has not always sent back.
	callback, err := signin.Listen(0, "/callback/"+rand.Text())
	if err != nil {
		return none, err
	}
	defer callback.Close()
	query := url.Values{"callback_url": {strings.Replace(callback.URL, "127.0.0.1", "localhost", 1)}} // It documents only this name.
	verifier := addChallenge(query)
	returned, err := callback.Await(ctx, f.signInURL+"?"+query.Encode(), f.user)
	if err != nil {
		return none, err
	}
	body, _ := json.Marshal(map[string]string{"code": returned.Get("code"), "code_verifier": verifier, "code_challenge_method": "S256"}) // Strings cannot fail.
	answer, err := f.call(ctx, f.api+"/auth/keys", "", string(body))
	if err == nil && answer.Get("key").Str == "" {
		err = errors.New("the answer has none")
	}
	if err != nil {
		return none, fmt.Errorf("no key came from OpenRouter: %w", err)
	}
	return credential.Session{Key: answer.Get("key").Str}, nil
}
