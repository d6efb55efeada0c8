// Package builtin tells the config which parts the program is built with.
package builtin

import (
	"chela/internal/chat/platforms"
	"chela/internal/config"
	"chela/internal/engine/plugin"
	"chela/internal/model/protocols"
	"chela/internal/tools/toolcatalog"
)

// Registry returns what the functions that load a config need to be given.
func Registry() config.Registry {
	return config.Registry{
		Platforms: platforms.ForConfig(), Protocols: protocols.Names(), Models: modelChecker{}, Tools: toolcatalog.All(),
		PluginChannels: plugin.ChannelFinder{},
	}
}
