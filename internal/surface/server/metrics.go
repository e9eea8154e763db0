package server

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// No label takes its values from an agent or a tool, so none can grow without bound.
type metrics struct {
	registry                                        *prometheus.Registry
	requests, escalations, decisions, notifications *prometheus.CounterVec
	audits, findings, faults                        *prometheus.CounterVec
	latency, toPerson                               *prometheus.HistogramVec
	spans                                           prometheus.Counter
	open, unseen, queued, due                       prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string, buckets ...float64) *prometheus.HistogramVec {
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return add.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		registry:      registry,
		requests:      counter("setback_http_requests_total", "Requests answered.", "route", "status"),
		latency:       histogram("setback_http_request_seconds", "Time to answer, long polls included.", "route", .001, .005, .025, .1, .5, 2.5, 10, 60),
		escalations:   counter("setback_escalations_total", "Escalations raised by this process.", "kind"),
		decisions:     counter("setback_decisions_total", "Decisions made through this process.", "choice"),
		notifications: counter("setback_notifications_total", "Attempts to send a message.", "destination", "result"),
		toPerson:      histogram("setback_time_to_person_seconds", "Time from a failure until it was notified, and until it was first seen.", "until", .1, .25, 1, 5, 30, 120, 600, 3600, 14400, 86400),
		spans:         counter("setback_spans_total", "Spans stored and acknowledged.").WithLabelValues(),
		audits:        counter("setback_audits_total", "Audits of received runs. A late span causes another.", "status"),
		findings:      counter("setback_findings_total", "Findings of those audits.", "rule", "severity"),
		faults:        counter("setback_background_errors_total", "Failures of background work.", "job"),
		open:          gauge("setback_escalations_open", "Escalations in the ledger that wait for a person."),
		unseen:        gauge("setback_escalations_unseen", "Those of them that nobody has seen, and that are in no time to a person yet."),
		queued:        gauge("setback_notifications_queued", "Messages in the ledger that have not been delivered."),
		due:           gauge("setback_traces_due", "Traces in the ledger whose audit is due."),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) attempted(destination, result string, news store.News, about []notify.Escalation) {
	m.notifications.WithLabelValues(destination, result).Inc()
	if result == "sent" && news == store.NewsOpened {
		for i := range about {
			m.toPerson.WithLabelValues("notified").Observe(max(time.Since(about[i].Began()), 0).Seconds())
		}
	}
}

func (m *metrics) seen(e *notify.Escalation, at time.Time) {
	m.toPerson.WithLabelValues("seen").Observe(max(at.Sub(e.Began()), 0).Seconds())
}

func (m *metrics) audited(run *audit.Run) {
	m.audits.WithLabelValues(string(run.Status)).Inc()
	for i := range run.Findings {
		m.findings.WithLabelValues(run.Findings[i].Rule, string(run.Findings[i].Severity)).Inc()
	}
}
