package gateway

import (
	"errors"

	"chela/internal/api/protocol"
	"chela/internal/config"
)

// configText is the config's files, what is wrong with them, and how they stand to the config in force.
type configText struct {
	config.Draft
	config.Review
	State   protocol.Config `json:"state"`
	Reloads bool            `json:"reloads"` // a change is put in force without a restart
	Saved   bool            `json:"saved,omitempty"`
}

func configSchema(r *request) (any, error) {
	return config.Schema(r.app.Config().Registry), nil
}

func configEditor(r *request) config.Editor {
	return config.NewEditor(r.app.Config().ProcessEnv, r.app.Config().Registry, r.app.Secrets)
}

func configOpen(r *request) (any, error) { return readConfigText(r, false) }

func readConfigText(r *request, saved bool) (any, error) {
	draft, review, err := configEditor(r).Open()
	return configText{draft, review, *r.server.configState.Load(), r.app.Config().Gateway.Reload.Mode != "off", saved}, blameConfig(err)
}

func configCheck(r *request, draft config.Draft) (any, error) {
	review, err := configEditor(r).Check(draft)
	return review, blameConfig(err)
}

// configSave answers with the review of a draft that was refused, and else with the files as they now are.
func configSave(r *request, draft config.Draft) (any, error) {
	review, saved, err := configEditor(r).Save(draft)
	if !saved {
		return review, blameConfig(err)
	}
	r.server.checkConfig()
	return readConfigText(r, true)
}

// blameConfig makes a config's refusal the client's error, where any other is the gateway's.
func blameConfig(err error) error {
	if _, ok := errors.AsType[*config.Error](err); ok {
		return badRequest("%v", err)
	}
	return err
}
