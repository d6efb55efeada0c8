// Command chela-whatsapp is chela's plugin for WhatsApp. It is a program of its own, under the GPL, because whatsmeow links libsignal.
package main

import (
	"go.mau.fi/libsignal/logger"
	"go.mau.fi/whatsmeow/store"

	"chela/internal/chat/channelplugin/serve"
	"chela/internal/chat/whatsapp"
	"chela/plugins/whatsapp/internal/client"
)

func main() {
	store.DeviceProps.Os = new("chela") // its name under Linked devices
	logger.Configure("all")             // libsignal would otherwise make its logger at first use, with no lock
	serve.Main(whatsapp.Platform().Platform, client.New)
}
