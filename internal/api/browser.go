package api

import "chela/internal/tools/browser"

// ViewBrowser shows a session's tabs. It needs Admin, since the browser holds the owner's logins.
var ViewBrowser = Op[BrowserQuery, browser.View]{Name: "chela.browser", Needs: Admin}

// BrowserQuery names the session whose tabs are shown; the main one if SessionKey is empty.
type BrowserQuery struct {
	SessionKey string `json:"sessionKey,omitempty"`
	browser.ViewRequest
}
