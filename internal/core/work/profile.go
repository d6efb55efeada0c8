package work

// Profile holds the facts about a sender, besides the id, that access rules may use. It is stored with the inputs and
// jobs that the sender creates, so that the rules can be applied again later.
type Profile struct {
	ChatKind string   `json:"chatKind,omitempty"` // "direct", "group" or "channel"
	Username string   `json:"username,omitempty"`
	Roles    []string `json:"roles,omitempty"`
	Space    string   `json:"space,omitempty"` // the server or team that the chat is in
}

// OrNil returns the profile, or nil if its input did not come from a chat or was stored without a profile.
func (p Profile) OrNil() *Profile {
	if p.ChatKind == "" {
		return nil
	}
	return &p
}
