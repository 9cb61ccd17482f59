-- A written number: its digits without what surrounds or groups them, and a minus from wherever it stood.
CASE WHEN regexp_full_match({text}, {pattern}) THEN TRY_CAST(
    CASE WHEN regexp_matches({text}, '^[^0-9]*[-−(]|-$') THEN '-' ELSE '' END
    || CASE WHEN {bare} ILIKE '%inf%' THEN 'inf' ELSE
        replace(trim(regexp_replace({bare}, {noise}, '', 'g'), '+-'), ',', '.')
    END AS {type})
END
