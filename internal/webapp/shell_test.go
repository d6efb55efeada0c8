package webapp_test

import (
	"testing"

	"chela/internal/apptest"
	"chela/internal/webapp/webtest"
)

func TestTheAppFindsItsWayBackToARestartedGateway(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{})
	page := r.Visit("#/nowhere")
	page.See("text=There is no such page")
	page.Look("shell")
	r.Stop()
	page.See("text=The gateway cannot be reached")
	r.Restart()
	page.See("text=Connected")
}
