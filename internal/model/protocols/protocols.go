// Package protocols lists the model APIs that chela speaks. To add one, write a package that exports a
// wire.Protocol, and add it to the list here.
package protocols

import (
	"chela/internal/model/anthropic"
	"chela/internal/model/bedrock"
	"chela/internal/model/google"
	"chela/internal/model/ollama"
	"chela/internal/model/openai"
	"chela/internal/model/responses"
	"chela/internal/model/wire"
)

// all is in the order that set-up offers the protocols, with the default first.
var all = []wire.Protocol{
	openai.Protocol,
	anthropic.Protocol,
	responses.Protocol,
	responses.AzureProtocol,
	google.Protocol,
	ollama.Protocol,
	bedrock.Protocol,
}

// Find returns the protocol with the given name.
func Find(name string) (wire.Protocol, bool) {
	for _, p := range all {
		if p.Name == name {
			return p, true
		}
	}
	return wire.Protocol{}, false
}

// Names returns the names of the protocols, with the default first.
func Names() (names []string) {
	for _, p := range all {
		names = append(names, p.Name)
	}
	return names
}
