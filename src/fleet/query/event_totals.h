#pragma once

#include <string>

#include "fleet/query/answer_builder.h"
#include "fleet/query/question_sql.h"
#include "fleet/sql/engine.h"

namespace reperf {

/// Adds the sums of many rows in two quick passes, if the question wants only one of their events.
/// The first pass has the checksum, and the second must arrive at the first's totals. False, with
/// nothing added, if QuestionSql::sums must do it.
bool add_sums_of_one_event(SqlEngine& engine, const QuestionSql& sql, const std::string& rows,
                           AnswerBuilder& builder);

}  // namespace reperf
