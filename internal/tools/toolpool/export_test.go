package toolpool

// CheckArguments is for the fuzz test, which needs the schemas of packages that import this one.
var CheckArguments = checkArguments
