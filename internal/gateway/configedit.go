package gateway

import (
	"errors"

	"chela/internal/api/protocol"
	"chela/internal/config"
)

// configText holds the config's files, their problems, and whether they match the config that is in use.
type configText struct {
	config.Draft
	config.Review
	State   protocol.Config `json:"state"`
	Reloads bool            `json:"reloads"` // A saved change applies without a restart.
	Saved   bool            `json:"saved,omitempty"`
	// SignedOut says that the save changed the gateway's credential, so the connection closes after this answer.
	SignedOut bool `json:"signedOut,omitempty"`
}

func configSchema(r *request) (any, error) {
	return config.Schema(r.app.Config().Registry), nil
}

func configEditor(r *request) config.Editor {
	return config.NewEditor(r.app.Config().ProcessEnv, r.app.Config().Registry, r.app.Secrets)
}

func configOpen(r *request) (any, error) { return readConfigText(r, false) }

func readConfigText(r *request, saved bool) (configText, error) {
	draft, review, err := configEditor(r).Open()
	return configText{
		Draft: draft, Review: review, State: *r.server.configState.Load(), Reloads: r.app.Config().Gateway.Reload.Mode != "off",
		Saved: saved, SignedOut: !r.server.validCredential(r.conn.presented),
	}, blameConfig(err)
}

func configCheck(r *request, draft config.Draft) (any, error) {
	review, err := configEditor(r).Check(draft)
	return review, blameConfig(err)
}

// configSave saves a draft and returns the files as they now are. If the draft is rejected, it returns the review
// instead. It answers before a new credential closes the connection.
func configSave(r *request, draft config.Draft) (any, error) {
	r.conn.savingConfig.Store(true)
	defer r.conn.recheckCredential()
	defer r.conn.savingConfig.Store(false)
	answer, err := saveDraft(r, draft)
	if err != nil {
		return nil, err
	}
	r.reply(answer)
	return nil, errAnswered
}

func saveDraft(r *request, draft config.Draft) (any, error) {
	review, saved, err := configEditor(r).Save(draft)
	if !saved {
		return review, blameConfig(err)
	}
	r.server.checkConfig()
	return readConfigText(r, true)
}

// blameConfig reports an invalid config as the client's error. Any other error stays an error of the gateway.
func blameConfig(err error) error {
	if _, ok := errors.AsType[*config.Error](err); ok {
		return badRequest("%v", err)
	}
	return err
}
