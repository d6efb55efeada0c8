package api

import (
	"errors"

	"chela/internal/model/embedding"
	"chela/internal/tools/mcp"
	"chela/internal/tools/memory"
	"chela/internal/tools/skill"
)

// The operations on an agent's skills, MCP servers and memory.
var (
	ListSkills       = Op[AgentQuery, skill.Report]{Name: "chela.skills", Needs: Read}
	CheckMCPServers  = Op[MCPQuery, mcp.Report]{Name: "chela.mcp.list", Needs: Admin}
	AttachMCPServers = Op[mcp.Attachment, struct{}]{Name: "chela.mcp.attach", Needs: Admin} // It names programs to run.
	ListNotes        = Op[AgentQuery, Notes]{Name: "chela.memory.notes", Needs: Read}
	ReadNote         = Op[NoteQuery, NoteText]{Name: "chela.memory.read", Needs: Read}
	SearchMemory     = Op[MemoryQuery, memory.Results]{Name: "chela.memory.search", Needs: Write} // It may pay for embeddings.
	GetMemoryStatus  = Op[AgentQuery, memory.Status]{Name: "chela.memory.status", Needs: Read}
	ReindexMemory    = Op[AgentQuery, memory.Status]{Name: "chela.memory.reindex", Needs: Write}
	SetUpMemory      = Op[MemorySetup, memory.Status]{Name: "chela.memory.setup", Needs: Admin}
)

// MCPQuery names an MCP server, or all of them if the name is empty.
type MCPQuery struct {
	Name string `json:"name,omitempty"`
}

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

// MemorySetup installs or removes the embedding model that all agents share, and embeds one agent's memory with it.
type MemorySetup struct {
	AgentQuery
	// Model names the model to download. If it is empty, the installed model stays, or else the default is downloaded.
	Model  string `json:"model,omitempty"`
	Remove bool   `json:"remove,omitempty"`

	// These are never sent to a gateway.
	From        string                  `json:"-"` // a folder to copy the model from
	Downloading func(have, total int64) `json:"-"` // is told how many bytes have come
	Embedding   func()                  `json:"-"` // is called when the model is there and the embedding begins
}

// Check refuses a request that cannot be carried out.
func (q MemorySetup) Check() (err error) {
	if q.Model != "" && q.From != "" || q.Remove && q.Model+q.From != "" {
		return errors.New("give only one of a model, a folder and remove")
	} else if q.Model != "" {
		_, err = embedding.FindOffer(q.Model)
	}
	return err
}

// MemoryQuery is a search of an agent's memory.
type MemoryQuery struct {
	AgentQuery
	memory.Query
}
