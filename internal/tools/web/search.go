package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/proxy"
	"chela/internal/texts"
	"chela/internal/tool"
)

type searchArguments struct {
	Query, Country, Language, Freshness string
	Count                               int
}

// search needs no guard: the owner chose the address, and no redirect is followed.
func (r request) search(ctx context.Context, args searchArguments, _ tool.Call) (tool.Result, error) {
	cfg := r.run.Agent.Tools.Web.Search
	if strings.TrimSpace(args.Query) == "" {
		return tool.Result{}, errors.New("the query is empty")
	}
	count := min(cmp.Or(max(args.Count, 0), cfg.MaxResults), 20)
	query, header := url.Values{"q": {args.Query}}, http.Header{"Accept": {"application/json"}}
	set := func(key, value string) {
		if value != "" {
			query.Set(key, value)
		}
	}
	endpoint, results, excerpt := strings.TrimRight(cfg.BaseURL, "/"), "results", "content"
	advice := "check tools.web.search.baseUrl, and that SearXNG has json among its search.formats"
	if cfg.Service() == "brave" {
		endpoint, results, excerpt = cmp.Or(endpoint, "https://api.search.brave.com")+"/res/v1/web/search", "web.results", "description"
		advice = "check tools.web.search.apiKey and its quota; a 422 can also mean a query of over 400 characters, or a country or language that Brave lacks"
		header.Set("X-Subscription-Token", cfg.APIKey)
		set("count", strconv.Itoa(count))
		set("country", strings.ToUpper(args.Country))
		set("search_lang", braveLanguage(args.Language))
		if args.Freshness != "" {
			set("freshness", "p"+args.Freshness[:1])
		}
	} else {
		endpoint = strings.TrimSuffix(endpoint, "/search") + "/search"
		set("format", "json")
		set("time_range", args.Freshness)
		if set("language", args.Language); len(args.Language) == 2 && args.Country != "" {
			set("language", args.Language+"-"+strings.ToUpper(args.Country))
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"?"+query.Encode(), nil)
	if err != nil {
		return tool.Result{}, err
	}
	req.Header = header
	client := http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, DialContext: r.dial, Proxy: proxy.From(func(name string) string { return r.run.Config.Env[name] })},
		Timeout:       time.Duration(cfg.TimeoutSeconds) * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	_, body, err := get(&client, req, 4<<20) //nolint:bodyclose // get closes it
	if err == nil && !gjson.ValidBytes(body) {
		err = errors.New("the answer is not JSON")
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("%w; %s", err, advice)
	}
	var found []string
	for i, hit := range gjson.GetBytes(body, results).Array() {
		if i < count {
			found = append(found, fmt.Sprintf("%d. %s\n%s\n%s", i+1, texts.Line(tagless(hit.Get("title").Str), 300),
				texts.Line(hit.Get("url").Str, 1000), texts.Line(tagless(hit.Get(excerpt).Str), 700)))
		}
	}
	if found == nil {
		return tool.Text("Nothing was found. Try other words."), nil
	}
	return tool.Text(untrusted(strings.Join(found, "\n\n"))), nil
}

// braveLanguage spells a language tag as Brave does. It refuses every other spelling.
func braveLanguage(tag string) string {
	tag = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(tag)), "_", "-")
	switch tag {
	case "en-gb", "pt-pt", "zh-hant":
		return tag
	case "zh-tw", "zh-hk", "zh-mo":
		return "zh-hant"
	}
	language, _, _ := strings.Cut(tag, "-")
	return cmp.Or(map[string]string{"zh": "zh-hans", "ja": "jp", "pt": "pt-br", "no": "nb"}[language], language)
}
