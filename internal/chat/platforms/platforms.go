// Package platforms is the list of the chat platforms that chela is built with.
//
// To add one, make a folder beside this one whose function Platform returns a channel.Platform, and add
// it to All. Then run `go test ./internal/config -update`, which puts its keys in the manual. The
// package channeltest has the tests that every adapter has to pass.
package platforms

import (
	"chela/internal/chat/channel"
	"chela/internal/chat/discord"
	"chela/internal/chat/email"
	"chela/internal/chat/feishu"
	"chela/internal/chat/matrix"
	"chela/internal/chat/slack"
	"chela/internal/chat/telegram"
	"chela/internal/chat/whatsapp"
	"chela/internal/config"
)

// All lists the platforms, in the order in which users see them. Examples in help texts use the first.
func All() []channel.Platform {
	return []channel.Platform{
		telegram.Platform(),
		discord.Platform(),
		slack.Platform(),
		email.Platform(),
		whatsapp.Platform(),
		feishu.Platform(),
		matrix.Platform(),
	}
}

// ForConfig returns the part of each platform that loading a config needs.
func ForConfig() (list config.Platforms) {
	for _, p := range All() {
		list = append(list, p.Platform)
	}
	return list
}

// Factories returns the function that makes each platform's adapters, by the platform's id.
func Factories() map[string]channel.Factory {
	factories := map[string]channel.Factory{}
	for _, p := range All() {
		factories[p.ID] = p.New
	}
	return factories
}
