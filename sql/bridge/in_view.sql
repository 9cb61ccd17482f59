-- Whether the statement being bound makes a lasting view. While a relation binds there is no statement,
-- its number is the largest there is, and current_query() must not be called.
CASE WHEN current_query_id() < 18446744073709551615
    THEN regexp_matches(current_query(), '(?is)^(\s|/\*.*?\*/|--[^\n]*\n)*create\s+(or\s+replace\s+)?view\s')
END
