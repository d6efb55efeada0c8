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

func (s *Server) configSchema(*request) (any, error) {
	return config.Schema(s.app.Config().Registry), nil
}

func (s *Server) editor() config.Editor {
	return config.NewEditor(s.app.Config().Given, s.app.Config().Registry, s.app.Secrets)
}

func (s *Server) configOpen(*request) (any, error) { return s.configText(false) }

func (s *Server) configText(saved bool) (any, error) {
	draft, review, err := s.editor().Open()
	return configText{draft, review, *s.configState.Load(), s.app.Config().Gateway.Reload.Mode != "off", saved}, refused(err)
}

func (s *Server) configCheck(_ *request, draft config.Draft) (any, error) {
	review, err := s.editor().Check(draft)
	return review, refused(err)
}

// configSave answers with the review of a draft that was refused, and else with the files as they now are.
func (s *Server) configSave(_ *request, draft config.Draft) (any, error) {
	review, saved, err := s.editor().Save(draft)
	if !saved {
		return review, refused(err)
	}
	s.checkConfig()
	return s.configText(true)
}

// refused makes a config's refusal the client's error, where any other is the gateway's.
func refused(err error) error {
	if _, ok := errors.AsType[*config.Error](err); ok {
		return badRequest("%v", err)
	}
	return err
}
