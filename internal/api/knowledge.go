package api

import (
	"chela/internal/tools/mcp"
	"chela/internal/tools/memory"
	"chela/internal/tools/skill"
)

// The operations on an agent's skills, MCP servers and memory.
var (
	ListSkills      = Op[AgentQuery, skill.Report]{Name: "chela.skills", Needs: Read}
	CheckMCPServers = Op[struct{}, mcp.Report]{Name: "chela.mcp.list", Needs: Admin}
	ListNotes       = Op[AgentQuery, Notes]{Name: "chela.memory.notes", Needs: Read}
	ReadNote        = Op[NoteQuery, NoteText]{Name: "chela.memory.read", Needs: Read}
	SearchMemory    = Op[MemoryQuery, memory.Results]{Name: "chela.memory.search", Needs: Write} // It may pay for embeddings.
	GetMemoryStatus = Op[AgentQuery, memory.Status]{Name: "chela.memory.status", Needs: Read}
	ReindexMemory   = Op[AgentQuery, memory.Status]{Name: "chela.memory.reindex", Needs: Write}
)

// AgentQuery names an agent, or the default agent if the id is empty.
type AgentQuery struct {
	AgentID string `json:"agentId,omitempty"`
	// Workspace replaces the agent's own workspace. It is never sent to a gateway.
	Workspace string `json:"-"`
}

// Notes lists an agent's memory files.
type Notes struct {
	Workspace  string        `json:"workspace"`
	Searchable bool          `json:"searchable"`
	Notes      []memory.Note `json:"notes"`
	Total      int           `json:"total"`
}

// NoteQuery names one of an agent's memory files.
type NoteQuery struct {
	AgentQuery
	Path string `json:"path"`
}

// NoteText is the text of a memory file. If Cut is set, it is only the start.
type NoteText struct {
	Text string `json:"text"`
	Cut  bool   `json:"cut,omitempty"`
}

// MemoryQuery is a search of an agent's memory.
type MemoryQuery struct {
	AgentQuery
	memory.Query
}
