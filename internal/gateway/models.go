package gateway

import "chela/internal/model/catalog"

// modelsReport answers `chela models` with this gateway's config, keys and local servers.
func (s *Server) modelsReport(r *request, q catalog.Query) (any, error) {
	snapshot := s.app.Snapshot()
	agent, err := snapshot.Config.Agent(q.AgentID)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return snapshot.Models.Report(r.ctx, agent, q)
}
