// Package reason has the reasons of findings that several of the suite's packages report.
package reason
