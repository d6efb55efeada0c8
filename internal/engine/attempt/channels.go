package attempt

import (
	"slices"
	"strings"

	"chela/internal/core/work"
	"chela/internal/engine/prompt"
)

// channels lists the chat platforms that this session's messages can come from. It goes by the
// session and the config, and not by the message, so that the prompt is the same from every surface.
func (a *attempt) channels() (channels []prompt.Channel) {
	name := work.NameOf(a.sessionInfo.Key)
	anywhere := name == a.Config.Session.MainKey || strings.HasPrefix(name, "direct:")
	for _, account := range a.Config.ChannelAccounts() {
		listed := slices.ContainsFunc(channels, func(c prompt.Channel) bool { return c.Name == account.Channel })
		if listed || !anywhere && !strings.HasPrefix(name, account.Channel+":") {
			continue
		}
		capabilities := []string{"Markdown without tables", "quoted replies", "files and images"}
		if a.Config.Speech.Speak.BaseURL != "" {
			capabilities = append(capabilities, "spoken replies (put [[audio_as_voice]] in a short one, and write it to be heard)")
		}
		channels = append(channels, prompt.Channel{Name: account.Channel, Capabilities: capabilities})
	}
	return channels
}
