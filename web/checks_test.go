package web_test

import (
	"testing"

	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
	"chela/web/webtest"
)

func TestSetUpRefusesAServerThatSaysNothing(t *testing.T) {
	r := startWithNoModel(t)
	r.Model.Play(fakemodel.Reply{})
	page := r.Visit("")
	page.Click("role=radio[name='Another server']")
	page.Fill("[name=baseUrl]", r.Model.URL+"/v1")
	page.Fill("[name=model]", "mute")
	page.Press("Check and start chatting")
	page.See("text=answered, but with no text")
	check.Equal(t, r.App.Config().DefaultAgent().Model.Primary, "", "the saved model")
}

func TestSettingsThatCouldNeverWorkAreRefused(t *testing.T) {
	r := webtest.Start(t, apptest.Setup{Config: `agents: {defaults: {model: {fallbacks: []}}}`})
	page := r.Visit("#/config")
	page.Do(`const text = page.locator("textarea"); await text.fill((await text.inputValue()).replace("fallbacks: []", args[0]))`,
		`primary: "faek/chat", fallbacks: ["nowhere/at-all"]`)
	page.See(`.problems .danger:has-text('model.primary'):has-text('did you mean "fake"')`)
	page.See(`.problems .danger:has-text('unknown provider "nowhere"')`)
	page.See(".problems code:text-is('chela models list --all')")
	page.Look("config-provider")
	page.Press("Save")
	page.See("text=Nothing was saved: there are 2 errors")

	page.Go("#/tools?tab=sandbox")
	page.Fill("role=textbox[name='Program to allow']", "/usr/bin/git status")
	page.Key("Enter")
	page.See("text=has arguments, but a pattern names only a program")
	page.Fill("role=textbox[name='Program to allow']", "/opt/My Tools/*")
	page.Key("Enter")
	page.See("li code:text-is('/opt/My Tools/*')")
	page.Gone("li >> text=git status")
}
