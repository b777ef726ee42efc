#pragma once

#include "views/web/page.h"
#include "views/web/shared_tables.h"

// Each section writes members of the page's data, from the model that a text view prints.
namespace bt::web {

void write_entries(const Page& page, SharedTables& tables, JsonWriter& json);
void write_annotations(const Page& page, SharedTables& tables, JsonWriter& json);
void write_flame(const Page& page, SharedTables& tables, JsonWriter& json);
void write_branches(const Page& page, SharedTables& tables, JsonWriter& json, Progress& progress);
void write_walks(const Page& page, SharedTables& tables, JsonWriter& json);

// With lines and whole paths in its chains. Its only table is the event's.
analysis::Report report_on(const profile::Profile& profile, analysis::ReportOptions options);

}  // namespace bt::web
