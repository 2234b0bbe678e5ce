//! Pushing profiles by OpenTelemetry's protocol, over HTTP.

mod attributes;
mod dictionary;
mod exporter;
mod request;
mod rows;

pub(crate) use exporter::OtlpExporter;
