// Package telegram is the adapter for Telegram's Bot API, which it polls.
package telegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"chela/internal/channel"
	"chela/internal/config"
	"chela/internal/texts"
)

const (
	maxText     = 4096
	maxAnswer   = 32 << 20
	callTimeout = time.Minute // longer than a poll
)

type bot struct {
	root, token string
	client      *http.Client
	limit       int
	pace        pacer
	moved       sync.Map // the new ids of groups that have become supergroups
}

// New is the channel.Factory for Telegram.
func New(account config.ChannelAccount, client *http.Client) (channel.Adapter, error) {
	root := strings.TrimRight(cmp.Or(account.APIRoot, "https://api.telegram.org"), "/")
	if u, err := url.Parse(root); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || strings.ContainsAny(root, "?#") {
		return nil, errors.New("its apiRoot is not an address such as https://api.telegram.org; correct or remove it")
	}
	if account.Token == "" || url.PathEscape(account.Token) != account.Token {
		return nil, errors.New("its token has characters that no token has; copy it from @BotFather again (it looks like 123456:ABC-def)")
	}
	direct := *client // a redirect would hand on the address, and so the token, as the Referer
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &bot{root: strings.TrimSuffix(root, "/bot"+account.Token), token: account.Token, client: &direct, limit: min(cmp.Or(account.TextChunkLimit, maxText), maxText)}, nil
}

type params map[string]any

// refusal is an answer of Telegram's that is not ok.
type refusal struct {
	method      string
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter float64 `json:"retry_after"`
		MigrateTo  int64   `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

func (r *refusal) Error() string {
	hint := ""
	switch r.Code {
	case http.StatusUnauthorized, http.StatusNotFound:
		hint = "; check the bot's token against @BotFather's"
	case http.StatusForbidden:
		hint = "; a person has to start or unblock the bot, and a group has to have it as a member"
	case http.StatusConflict:
		hint = "; if this lasts over a minute, another program uses this bot: stop it, or give chela a bot of its own"
	}
	return fmt.Sprintf("Telegram refused %s: %s (%d)%s", r.method, r.Description, r.Code, hint)
}

func refusalOf(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

// says reports whether Telegram refused with any of these words. It has no codes for its reasons.
func says(err error, phrases ...string) bool {
	description := strings.ToLower(refusalOf(err).Description)
	for _, phrase := range phrases {
		if strings.Contains(description, phrase) {
			return true
		}
	}
	return false
}

func permanent(err error) error { return &channel.Error{Err: err, Permanent: true} }

func (b *bot) call(ctx context.Context, method string, p params, result any) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return b.post(ctx, method, "application/json", bytes.NewReader(body), int64(len(body)), result)
}

func (b *bot) post(ctx context.Context, method, kind string, body io.Reader, size int64, result any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.root+"/bot"+b.token+"/"+method, body)
	if err != nil {
		return b.unreached(ctx, err)
	}
	req.ContentLength = size
	req.Header.Set("Content-Type", kind)
	resp, err := b.client.Do(req)
	if err != nil {
		return b.unreached(ctx, err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return b.unreached(ctx, err)
	}
	var answer struct {
		OK     *bool           `json:"ok"`
		Result json.RawMessage `json:"result"`
	}
	r := &refusal{method: method, Code: resp.StatusCode}
	switch {
	case json.Unmarshal(data, &answer) != nil || answer.OK == nil: // a proxy's page is no verdict on the message
		return &channel.Error{
			Err:       fmt.Errorf("the answer to %s (HTTP %d) is not the Bot API's; if this lasts, check apiRoot and any proxy", method, resp.StatusCode),
			Permanent: resp.StatusCode == http.StatusRequestEntityTooLarge,
		}
	case *answer.OK && result == nil:
		return nil
	case *answer.OK:
		return json.Unmarshal(answer.Result, result)
	}
	_ = json.Unmarshal(data, r) // the status will do if this is odd
	r.Description = texts.Line(b.scrub(r.Description), 300)
	passing := r.Code < 400 || r.Code >= 500 || r.Code == http.StatusRequestTimeout || r.Code == http.StatusConflict || r.Code == http.StatusTooManyRequests
	return &channel.Error{Err: r, Permanent: !passing, RetryAfter: time.Duration(min(r.Parameters.RetryAfter, 86400) * float64(time.Second))}
}

// unreached keeps nothing of err but scrubbed text, since the token is part of every address.
func (b *bot) unreached(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer came from Telegram: %w", ctx.Err())
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return errors.New("cannot reach Telegram: " + b.scrub(err.Error()))
}

func (b *bot) scrub(text string) string {
	return strings.NewReplacer(b.token, "<token>", url.QueryEscape(b.token), "<token>").Replace(text)
}

func (b *bot) download(ctx context.Context, fileID string) (io.ReadCloser, error) {
	var file struct {
		Path string `json:"file_path"`
	}
	if err := b.call(ctx, "getFile", params{"file_id": fileID}, &file); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, b.root+"/file/bot"+b.token+"/"+(&url.URL{Path: file.Path}).EscapedPath(), nil)
	if err != nil {
		return nil, b.unreached(ctx, err)
	}
	resp, err := b.client.Do(req)
	if err != nil {
		return nil, b.unreached(ctx, err)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the file did not come from Telegram (HTTP %d)", resp.StatusCode), resp.Body.Close())
	}
	return resp.Body, nil
}
