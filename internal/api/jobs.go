package api

import (
	"chela/internal/tools/cron"
)

// The operations on scheduled jobs.
var (
	GetJobsStatus = Op[cron.Query, cron.Status]{Name: "cron.status", Needs: Read}
	ListJobs      = Op[cron.Query, cron.Listing]{Name: "cron.list", Needs: Read}
	GetJob        = Op[cron.Query, cron.Job]{Name: "cron.get", Needs: Read}
	ListJobRuns   = Op[cron.Query, cron.History]{Name: "cron.runs", Needs: Read}
	AddJob        = Op[cron.Fields, cron.Job]{Name: "cron.add", Needs: Admin, Detached: true}
	UpdateJob     = Op[cron.Query, cron.Job]{Name: "cron.update", Needs: Admin, Detached: true}
	RemoveJob     = Op[cron.Query, cron.Result]{Name: "cron.remove", Needs: Admin, Detached: true}
	RunJob        = Op[cron.Query, cron.Result]{Name: "cron.run", Needs: Admin, Detached: true}
)
