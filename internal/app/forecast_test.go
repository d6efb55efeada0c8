package app_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/api"
	"chela/internal/app"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/bill"
)

// billed returns a chela whose requests are priced as a provider with a cache would.
func billed(t *testing.T, model, settings string) (*apptest.Rig, *bill.Bill) {
	b := &bill.Bill{}
	config := fmt.Sprintf(`%s, agents: {defaults: {model: {primary: %q}, %s}}`, bill.Config, model, settings)
	return apptest.New(t, apptest.Setup{Config: config, App: app.Options{Provider: apptest.Provider(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if len(req.Tools) == 0 {
			return b.Charge(req, apptest.Text(strings.Repeat("summary ", 750))), nil
		}
		return b.Charge(req, apptest.Text(strings.Repeat("reply ", 130))), nil
	})}}), b
}

func forecastOf(r *apptest.Rig) api.Forecast {
	r.Helper()
	report, err := r.App.Reports.Usage(r.Context(), api.UsageRequest{Days: 1})
	r.Must(err)
	return report.Forecast
}

func TestTheNextMessageCostsWhatWasForecast(t *testing.T) {
	for _, settings := range []string{"", `params: {cacheRetention: "long"}`, `params: {cacheRetention: "none"}`, `contextPruning: {mode: "off"}`} {
		synctest.Test(t, func(t *testing.T) {
			r, b := billed(t, bill.Model, settings)
			costs := func(when string, forecast float64) {
				before := b.Dollars()
				r.Say(strings.Repeat("word ", 30))
				if paid := b.Dollars() - before; math.Abs(forecast/paid-1) > 0.05 {
					t.Errorf("{%s} %s: $%.4f was forecast, and $%.4f paid", settings, when, forecast, paid)
				}
			}
			for range 18 {
				r.Say(strings.Repeat("some words ", 300))
			}
			time.Sleep(time.Minute)
			next := forecastOf(r).NextMessage
			if strings.Contains(settings, "none") {
				if next.Warm != nil || !next.WarmUntil.IsZero() {
					t.Errorf("nothing is cached, yet %+v", next)
				}
			} else {
				if left := time.Until(next.WarmUntil); left != 4*time.Minute && !strings.Contains(settings, "long") || next.Warm.Cost > next.Cold.Cost/4 {
					t.Errorf("{%s} warm for %s: %+v, %+v", settings, left, next.Warm, next.Cold)
				}
				costs("warm", next.Warm.Cost)
			}
			time.Sleep(2 * time.Hour)
			if next = forecastOf(r).NextMessage; !next.WarmUntil.IsZero() || (next.Summary == nil) != strings.Contains(settings, "off") {
				t.Errorf("{%s} after two hours: %+v", settings, next)
			}
			costs("cold", next.Cold.Cost)
		})
	}
}

func TestTheMonthsBillFollowsTheWholeDaysSinceTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts on the first of January
		r, _ := billed(t, "fake/a", "")
		var spent []float64
		for day := range 5 {
			if day != 2 {
				r.Say("hello")
			}
			month := forecastOf(r).Month
			if spent = append(spent, month.Spent); (month.Likely != nil) != (day == 4) {
				t.Fatalf("on day %d: %+v", day+1, month)
			}
			if perDay := (spent[max(day-1, 0)] - spent[0]) / 3; day == 4 && math.Abs(*month.Likely-(month.Spent+26*perDay)) > 1e-9 {
				t.Errorf("%v is likely after %v", *month.Likely, spent)
			}
			time.Sleep(24 * time.Hour)
		}
		time.Sleep(27 * 24 * time.Hour)
		if month := forecastOf(r).Month; month.Name != "2000-02" || month.Spent != 0 || month.Days != 14 || *month.Likely != 0 {
			t.Errorf("%+v", month)
		}
	})
}

func TestStatusTellsTheOwnerOfCostsAndOfUnknownPrices(t *testing.T) {
	r := apptest.New(t, apptest.Setup{})
	status := func(in work.Input) string {
		outcome, _ := r.Turn(in)
		return outcome.Reply
	}
	if text := status(apptest.Input("/status")); !strings.Contains(text, "Next message: about $0.00") || len(r.Model.Requests()) > 0 {
		t.Error(text)
	}
	r.Say("hello")
	if text := status(apptest.Input("/status")); !strings.Contains(text, "while the cache is warm (until ") || !strings.Contains(text, "needs 3 whole days") {
		t.Error(text)
	}
	inGroup := apptest.Input("/status")
	if inGroup.SessionKey = "agent:main:telegram:group:-1"; strings.Contains(status(inGroup), "$") {
		t.Error("a group was told of the bill")
	}

	r = apptest.New(t, apptest.Setup{Config: `agents: {defaults: {model: {primary: "far/x"}}},
		models: {providers: {far: {baseUrl: "https://model.invalid/v1", apiKey: "sk-test-0123456789", models: [{id: "x"}]}}}`,
		App: app.Options{Provider: apptest.Provider(func(context.Context, llm.Request) (llm.Message, error) { return apptest.Text("hi"), nil })}})
	r.Say("hello")
	if text := status(apptest.Input("/status")); strings.Contains(text, "$") || !strings.Contains(text, "No price is known for far/x") {
		t.Error(text)
	}
}
