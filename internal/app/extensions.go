package app

import (
	"cmp"
	"context"

	"chela/internal/api"
	"chela/internal/config"
	"chela/internal/core/work"
	"chela/internal/engine/plugin"
	"chela/internal/host/trust"
	"chela/internal/tools/mcp"
	"chela/internal/tools/skill"
)

// Extensions loads and reports on plugins, skills and MCP servers.
type Extensions struct {
	*Shared
	plugins *plugin.Host
	library *skill.Library
	mcp     *mcp.Manager
}

// Skills reports an agent's skills as its next run would load them.
func (s *Extensions) Skills(_ context.Context, q api.AgentQuery) (skill.Report, error) {
	cfg := s.Config()
	agent, err := s.agent(api.AgentQuery{AgentID: q.AgentID})
	if err != nil {
		return skill.Report{}, err
	}
	in := work.Input{Options: work.Options{Workspace: q.Workspace}}
	return s.library.Report(s.pluginsOf(cfg, agent, in).WithSkills(cfg), agent, cmp.Or(q.Workspace, agent.Workspace)), nil
}

// skills returns the skills that a run of the input would have.
func (s *Extensions) skills(in work.Input) *skill.Set {
	_, agent, _ := s.sessionKey("", in.SessionKey) // The caller has checked the key.
	cfg := s.Config()
	return s.library.Load(s.pluginsOf(cfg, agent, in).WithSkills(cfg), agent, cmp.Or(in.Options.Workspace, agent.Workspace))
}

// pluginsOf returns the plugins that a run of the input would have.
func (s *Extensions) pluginsOf(cfg *config.Config, agent config.Agent, in work.Input) *plugin.Set {
	verdict := trust.Store{State: cfg.Paths.State}.Check(cmp.Or(in.Options.Workspace, agent.Workspace))
	return s.plugins.Load(cfg, verdict.Plugins)
}

// MCPServers connects to the MCP servers, and reports their tools or what is wrong with them.
func (s *Extensions) MCPServers(ctx context.Context, q api.MCPQuery) (mcp.Report, error) {
	if q.Name != "" {
		return s.mcp.Check(ctx, q.Name), ctx.Err()
	}
	return s.mcp.Check(ctx), ctx.Err()
}

// AttachMCPServers lends a client's own MCP servers to one of its turns.
func (s *Extensions) AttachMCPServers(_ context.Context, a mcp.Attachment) (struct{}, error) {
	return struct{}{}, s.mcp.Attach(s.Config(), a)
}
