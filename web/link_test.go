package web_test

import (
	"log/slog"
	"testing"

	"chela/internal/app/hub"
	"chela/internal/chat/channelplugin/plugintest"
	"chela/internal/testkit/apptest"
	"chela/web/webtest"
)

func TestAPhoneIsLinkedOnTheChannelsPage(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	phone := plugintest.Install(t, r.State, "whatsapp")
	beside(t, hub.New(r.App.Services, r.DB, nil, slog.New(slog.DiscardHandler)).Run)
	page := r.Visit("#/channels")
	page.Press("Link WhatsApp")
	page.See("role=img[name='The QR code to scan']")
	page.Look("channels-link")
	page.Fill("input[type=tel]", "+15550100")
	page.Press("Get a code to type")
	page.See("text=ABCD-0100")
	page.Look("channels-link-code")
	phone.Accept(t, "+15550100")
	page.See("text=WhatsApp is linked")
	page.See("main >> text='Connected'")
	page.Look("channels-linked")

	page.Press("Unlink")
	page.Click("dialog >> text='Unlink'")
	page.See("text=Not linked")
	page.See("text=Link a phone")
	page.Look("channels-unlinked")
}
