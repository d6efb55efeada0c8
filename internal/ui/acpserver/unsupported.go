package acpserver

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"
)

// unsupported refuses the optional methods, which Initialize does not offer.
type unsupported struct{}

func (unsupported) Authenticate(context.Context, sdk.AuthenticateRequest) (none sdk.AuthenticateResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (unsupported) Logout(context.Context, sdk.LogoutRequest) (none sdk.LogoutResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (unsupported) CloseSession(context.Context, sdk.CloseSessionRequest) (none sdk.CloseSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionClose)
}

func (unsupported) DeleteSession(context.Context, sdk.DeleteSessionRequest) (none sdk.DeleteSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (unsupported) ListSessions(context.Context, sdk.ListSessionsRequest) (none sdk.ListSessionsResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionList)
}

func (unsupported) ResumeSession(context.Context, sdk.ResumeSessionRequest) (none sdk.ResumeSessionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionResume)
}

func (unsupported) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (none sdk.SetSessionConfigOptionResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}

func (unsupported) SetSessionMode(context.Context, sdk.SetSessionModeRequest) (none sdk.SetSessionModeResponse, _ error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetMode)
}
