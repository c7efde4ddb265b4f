"""The phrases that signal each intent, and the words that signal none.

Phrases are separated by commas. Each is a regular expression over whole words, which are compared by stem.
`~` stands for up to three words, `@` for a molecule, `&` for an outcome, and `#` for a number.
"""

from bot.slack.intents import Intent

_PEOPLE = "(participant|patient|people|individual|subject|person|folk|volunteer|donor)"
_VARIANT = "(snp|variant|instrument|iv|pqtl|qtl|allele|locus|loci|signal|hit)"
_OTHER = "(other|another|different|neighbour|nearby|adjacent|second|wrong|correlated)"
_DISEASE = "(disease|outcome|illness|condition|sick|ill|&)"

SPECIFIC_PHRASES: dict[Intent, str] = {
    "participant_data": f"""carrier, eid, identifier, (send|list|give|show|their|the|sample)( me)? ids,
        {_PEOPLE} (level|id|name|record|row|list|data|genotype), raw (data|genotype),
        who (carry|carries|has the), (which|list|send|export|name|show|identify|download) ~ {_PEOPLE},
        (per|each) {_PEOPLE}, row level""",
    "unclear": """express, expression, tissue, liver(?! disease)(?! fat), pathway(?! besides), mouse,
        mice, animal, women, men, male, female, sex specific, subgroup, stratify by, children, elderly,
        pregnancy, pregnant, dose, dosage, patent, market, competitor, crystal, half life, weather, joke,
        lunch, non linear, nonlinear, multivariable, mvmr, mediation, interaction, interact,
        (dont|not|never) (knock|buy|order|run), cancel, delete, work (on|for|at), sales, revenue, biology,
        biological, function, (what|wat) does ~ (protein|gene|it|@) do$, cell type,
        who (make|made|wrote|own|ran|sell|discover|fund), how long, ^when (will|was|did|is|does), kidney,
        brain, lung, adipose, muscle, smoker, diabetic, conserved, heritable, what cause, csv, excel,
        spreadsheet, (trial|assay|drug|study|it) cost, (cost|price) of ~ (trial|assay|drug), how old""",
    "quotable": """deck, slide, quotable, just say, one (liner|line|sentence), blurb, soundbite,
        elevator pitch, (i|we|to) (can |could )?(quote|paste), can (i|we) (quote|say|claim|write),
        quote (this|it|that), powerpoint, ppt,
        (line|sentence|paragraph|wording|something|summary|text) ~ (for|to) ~
        (email|board|memo|investor|exec|grant|abstract|paper|presentation|boss|leadership|manuscript)""",
    "experiment": """knock, knockdown, knockout, kd, perturb, perturbation,
        cell (perturbation|assay|experiment|test), buy, purchase, crispr, sirna,
        (run|order|do|start|book|quote|price|cost) ~ experiment, ^experiment(?! result)(?= ),
        test ~ in (cell|the lab|vitro)""",
    "budget": """budget, balance, spent, (money|cash|fund|dollar) ~ (left|remain|have), how much money,
        afford, how much ~ spend""",
    "worlds": """^worlds$, (which|what|list|other|available|all) ~ worlds, ^(cohort|biobank)$,
        (list|other|available)( the| all| your)? (cohort|biobank|dataset|collection),
        (cohort|biobank|dataset|collection) ~ (available|do you have|can i)""",
    "top": f"""top(?! {_VARIANT})(?! line), top hit, top (protein|target|candidate), hits$, screen, rank,
        shortlist, leaderboard, (best|strongest|better|promising|other) (target|candidate|hit|driver),
        (best|strongest) protein,
        (which|what|any) (other )?(protein|target|exposure|gene) ~ (causal|promising|best|significant),
        compare ~ (others|rest)$, what else ~ (causal|promising)""",
    "study": """campaign, (run|start|launch|do) (a|the) (full |whole )?study,
        ^study( for| on| of)?( &)?( please| pls)?$, ^& study$""",
    "help": """^help( me)?( please| pls)?$, usage, what (else )?can (you|i) (do|ask), ^(hi|hello|hey)$,
        command, how (do|can) i use, how do you work, what (kind of )?question""",
    "why": """(inhibit|block|antagonist|antagonise|inhibitor|lower|up|increase|raise|activate|agonist) or
        ~
        (activate|agonist|agonise|activator|raise|boost|increase|down|decrease|inhibit|antagonist|lower|block),
        (which|what) (direction|way), direction of ~ effect, protective or, harmful or,
        should ~ (inhibit|activate|block|raise|lower|boost), what should ~ drug do, good or bad,
        more or less, (up|higher) or (down|lower), (lower|raise|inhibit|block) it or,
        (drive|behind) ~ verdict, (explain|reason) ~ verdict,
        (why|how come) ~ (verdict|likely|causal|inconclusive),
        (verdict|what( is)? (this|that|it)) based on$,
        (we|you) ~ want to (block|inhibit|activate|raise|lower),
        (do|would) (we|i) (inhibit|activate|block)""",
    "instruments": f"""f (stat|statistic|value), fstat, weak instrument( bias)?, instrument strength,
        rsid, rs (id|number), (variant|snp) ids?, (effect|risk|minor) allele, allele frequency, maf, eaf,
        variance ~ explain, r2, r squared, clump, (lead|top|sentinel|index|best) {_VARIANT}, cis or trans,
        cis window, proxy (snp|variant), (instrument|snp|variant) selection,
        (select|pick|choose|chose|chosen) ~ {_VARIANT}, {_VARIANT} ~ (select|pick|chosen),
        how many ~ {_VARIANT}, number of {_VARIANT}, winner curse, genetic (proxy|proxies),
        p value threshold ~ ~ instrument, (instrument|snp|variant) ~ (strong|weak),
        (strong|weak|strength) ~ (instrument|snp|variant), ld (prune|clump|threshold|independent), prune,
        (all|only|just) cis, (any|in) trans, genetic instrument""",
    "colocalisation": """coloc, colocalise, colocalisation, co localise, co localisation, colocate, pp h#,
        pph#, h#, pp#, p12, prior(?! (work|study|mr|evidence|research|art|to)), susie, fine map, finemap,
        finemapping, fine mapping, credible set,
        (same|shared|distinct|different|separate|single) (causal |genetic |underlying
        )?(variant|snp|signal),
        share ~ (causal variant|signal), linkage( disequilibrium)?, ld,
        confounding (by|from|due to) (ld|linkage), ld (confounding|artefact),
        (signal|peak) ~ (overlap|line up|coincide|match), prior sensitivity, sensitive ~ (prior|p12),
        cloc, pqtl and gwas, signal ~ (same|shared), (one|two) (causal )?(variant|signal) or,
        posterior ~ shared""",
    "sharing": f"""{_OTHER} (protein|gene|molecule|exposure|metabolite), neighbour, next door,
        (gene|protein) nearby, effector, enzyme, nominate, collinear, twin, inseparable,
        (right|correct) (gene|protein), bystander, (what|anything) else ~ {_VARIANT},
        {_VARIANT} ~ anything else, specific to, tell ~ apart,
        (other )?(candidate|gene|protein) (at|in|near|around) ~ (locus|region),
        (who|what|anything) else ~ share, (multiple|several|more than one) (protein|gene),
        (protein|gene) (share|that share) ~ (instrument|variant|snp), culprit""",
    "biases": """bias check, red flag, sanity check, which check, check ~ (pass|fail),
        (pass|fail) ~ check, qc( flag| check)?, quality (check|control), fishy, dodgy, suspicious,
        (any|the) flag, alternative explanation, what checks, (what|which) biases""",
    "confounding": """confound, confounder, (lurking|third|hidden|latent|common) (variable|factor|cause),
        (just|only|merely) (a |an )?(correlation|correlated|association), correlation ~ causation,
        lifestyle, something else ~ both, (cause|drive|explain) both""",
    "reverse_causation": """reverse, reverse (causation|causality|mr), steiger, directionality,
        bidirectional, other way( a?round| around)?, backward, consequence, chicken ~ egg, downstream of,
        cause or effect, (a|just) (symptom|result) of ~ disease,
        (disease|illness|sick|ill) (itself |just |is |be |actually
        )*(cause|drive|raise|change|affect|move|alter|increase|lower|push|elevate) ~
        (protein|level|it|@|exposure),
        (caused|driven|raised) by ~ (disease|illness), direction of (causation|causality),
        causal (direction|arrow), arrow, cause (and|vs) effect, (disease|outcome) (comes?|came) first,
        which (comes?|came) first,
        & ~ (raise|cause|drive|change|affect|increase|alter|elevate) (the )?(@|protein|level)""",
    "selection": f"""selection( bias| effect)?, collider( bias)?, ascertainment( bias)?,
        (sampling|survivor|survivorship|survival|participation|volunteer|index event) bias,
        healthy volunteer, who (got|was|were|gets) (imaged|scanned|measured|selected), representative,
        (imaged|scanned) (subset|{_PEOPLE}), bias sample, sample ~ biased""",
    "pleiotropy": f"""pleiotropy, pleiotropic, horizontal, exclusion restriction, direct effect, mhc, hla,
        {_OTHER} (pathway|route|mechanism|path|trait), through something else, egger intercept, bypass,
        {_VARIANT} ~ ~ directly, {_VARIANT} ~ (other|another) (way|thing), only through, pleio""",
    "assay": """assay, batch( effect)?, epitope( effect)?, aptamer, (antibody|assay) binding,
        binding (effect|artefact|site|affinity|issue), olink, somascan, somalogic, platform,
        (measurement|technical|lab) (error|artefact|bias|issue|problem|noise|glitch), transcript, mrna,
        rna, eqtl, missense, protein altering, (coding) variant, pav, (centre|site|plate) effect,
        (protein|level) (measurement|measured), measurement ~ (reliable|accurate|ok), measurement""",
    "surrogacy": """surrogate( endpoint| marker)?, surrogacy,
        (just|only) ~ (scan|marker|biomarker|imaging), cosmetic""",
    "ancestry": """ancestry, ancestries, ethnicity, ethnic, european, stratification,
        population (structure|stratification), (which|what) population, principal component""",
    "overlap": f"""(sample|cohort|study|{_PEOPLE}) ~ overlap,
        overlap ~ (sample|cohort|study|gwas|{_PEOPLE}), same (sample|{_PEOPLE})""",
    "sensitivity": f"""sensitivity( analysis| analyses| check| test)?, egger, (weighted )?median,
        weighted mode, mode based, heterogeneity, heterogeneous, cochran( q)?, q (stat|statistic|test),
        i2, leave (one|1) out, loo, presso, outlier, robust, robustness, raps,
        {_OTHER} (mr )?(estimator|method), (method|estimator) ~ agree, hold up,
        (drop|remove|exclude|without|driven by) ~ {_VARIANT}, (one|single) {_VARIANT} ~ (drive|dominate),
        (consistent|agree|same) ~ (method|estimator), (across|between) ~ (method|estimator),
        pleiotropy robust( method)?, robust method, leave ~ out""",
    "limitations": """limitation, caveat, weakness, (the|a|any) catch, assumption, unchecked, untested,
        blind spot, (not|didnt|wasnt|havent|couldnt|isnt) ~ (check|test|assess|cover)$,
        (what|anything) ~ missing, fine print, grain of salt, cautious, caution, careful,
        (reviewer|sceptic|critic) ~ (attack|say|object|complain|criticise), shortcoming,
        (could|might) ~ wrong$, (wasnt|not|didnt|havent) ~ (check|assess)""",
    "effect": """effect (size|estimate), (size|magnitude) of ~ effect,
        how (big|large|strong|much) ~ (effect|association), odds( ratio)?, the or$, or per, beta,
        (confidence|credible) interval, ci, p (value|val), pvalue, pval, standard error, observational,
        wald( ratio)?, ivw, per (sd|standard deviation),
        how much ~ (risk|change|reduce|lower|raise|increase|matter), bonferroni, fdr,
        (survive )?multiple (testing|comparison), survive ~ correction, ^or$, or and ci""",
    "sample_size": f"""sample size, n,
        (how many|number of|count of) ~ ({_PEOPLE}|case|control|sample|event|ppl), case count, headcount,
        cases? (and |vs )?control, how (big|large|small) ~ (cohort|study|sample|dataset|gwas),
        (cohort|study|gwas|dataset) size, size of ~ (cohort|study|sample|dataset|gwas), sample sz,
        how many (in|were in), how many (were|are) ~ (included|analysed)""",
    "design": f"""study design, (data )?source, covariate, (adjust|control|correct) for, harmonise,
        harmonisation, palindromic, strand,
        (which|what) (outcome |exposure
        )?(study|studies|gwas|data|dataset|cohort|outcome|phenotype|method)(?! size),
        genome build, methodology, where ~ (data|gwas|statistics|stats|sumstats) ~ from,
        {_DISEASE} ~ (define|definition|measured), (define|definition) ~ (outcome|disease|case|phenotype),
        one sample, two sample, what( exactly)? (was|were) tested, accession,
        what( is| was)?( the)? (outcome|phenotype|endpoint), which (protein )?(panel|version)""",
    "power": f"""power, underpowered, enough ({_PEOPLE}|data|case|sample|event),
        (sample|study|cohort)( size)? ~ (big|large) enough, (sample|study|cohort)( size)? ~ too small,
        (smallest|minimum|minimal) ~ effect, detectable, false negative,
        (miss|detect|rule out|exclude) ~ effect, effect ~ (rule out|ruled out|exclude|detect),
        (true|real) null, (need|needed) ~ (more|bigger|larger) (sample|case|data|cohort|people)""",
    "survival": """survival, (people|patient) survive, survive longer, mortality, death, die, dying,
        live longer, lifespan, longevity, life expectancy, hazard( ratio)?, hr,
        (save|extend|prolong|shorten) ~ (life|lives), how many ~ (death|died), kill, life span, alive""",
    "experiment_results": """(experiment|knockdown|perturbation|lab|experimental)
        (result|evidence|data|validation),
        result ~ (experiment|knockdown|perturbation|lab),
        (experiment|knockdown|perturbation) ~ (show|shown|find|found|say|so far|yet|already|been|come
        back|came back),
        (any|previous|past|earlier) experiment, (tested|validated) (in ~ lab|experimentally),
        (have|has|did) (we|anyone) ~ (experiment|knock), wet lab""",
    "drugs": """druggable, druggability, undruggable, tractable, tractability, small molecule,
        (clinical )?trial, approved, repurpose, chembl,
        (any|existing|known|which|what|(there|have|make|develop) (already )?an?)
        (drug|inhibitor|compound|medicine|med|medication|antibody|therapy|therapies)(?!
        (do|should|would|be|that)),
        (drug|inhibitor|compound|antibody) ~ (exist|target|available|against|already|out there),
        (we|be|to|you|anyone) drug, drugged, pipeline, precedence, precedent, modality, on the market,
        (anything|something|drug) in the clinic, phase #, ligandable, pocket,
        (target|targeted|hit|block) (it )?(with|by) ~ (antibody|small molecule|pill), targetable,
        biologic""",
    "safety": """safe, unsafe, safety, toxic, toxicity, tox, side effect, adverse( effect| event)?,
        dangerous, danger, liability, liabilities, (on|off) target( effect)?, harm, risky, tolerate,
        tolerability, constraint, loeuf, downside, hurt, risk of (inhibit|target|block),
        wrong if (we|you), unintended, what happen if ~ (block|inhibit)""",
    "literature": """literature, paper, publish, publication, pubmed, citation, reference, novel,
        already known, epigraphdb, gwas catalog,
        (prior|previous|earlier|other) (work|study|studies|mr|research|evidence|art),
        (anyone|anybody|someone) ~ (before|reported|found|shown|studied), known (genetic )?association,
        been (reported|replicated|studied),
        (shown|reported|seen|described|found|done) (before|previously|elsewhere),
        (is|was) (this|it|that) (new|known), preprint""",
    "strobe": "strobe, checklist, reporting guideline",
    "next_step": """(?<!@ )next(?! @)( step)?, (what|which) ~ experiment(?! ~ (been|were|already)),
        now what, what now, recommend, recommendation, go no go, go or no go,
        what (should|do|would|shall) (we|i|you) do, change (our|your|my|the) (mind|verdict),
        where ~ from here, follow up, suggest,
        (should|shall) (we|i) ~
        (pursue|advance|proceed|invest|drop|continue|forward|stop|kill|prioritise),
        worth (pursuing|chasing|it), (how|what) ~ (validate|confirm|settle|resolve), kill criteria,
        stop rule, action item, experiment ~ next, what (should|do) (my|the|our) team do,
        what would it take, what ~ (need|needed) to, to do next, way forward""",
    "figure": """plot, graph, chart, figure(?! out), fig, picture, pic, visualise, visual, viz, diagram,
        png, image$, draw, curve, forest, scatter, scatterplot, locuszoom, locus zoom, manhattan, volcano,
        kaplan( meier)?, km, funnel, boxplot, timeline (plot|figure|chart), (show|see) ~ timeline""",
    "html": """html, (full|whole|complete|entire) (card|report), pdf, web page, webpage, printable,
        standalone, shareable""",
    "ledger": """ledger, audit( trail| log)?, provenance, tool call, (the|run|call) log, paper trail,
        (which|what) tool, where ~ number ~ from""",
    "bundle": "bundle, replay, json, reproduce, reproducible, reproducibility",
    "evidence": """(all|full|whole) ~ evidence, (more|full|all|the) detail, tell me more, everything,
        show ~ evidence, breakdown""",
}
GENERAL_PHRASES: dict[Intent, str] = {
    "compare": """compare, comparison, vs, versus, stack up, side by side, head to head,
        (better|worse|stronger|weaker|bigger) ~ than, (difference|differ) (between|from), relative to,
        which is (better|stronger), (better|worse|stronger|weaker)( target| candidate| one)?$, @ or @,
        different (from|to)""",
    "instruments": "snp, variant, instrument, iv, pqtl, allele, f",
    "biases": "bias, artefact, artefactual, spurious, false positive, fluke, confounding factor",
    "overlap": "overlap",
    "drugs": "drug$, ^drug, drugs? for, inhibitor$, compound, medication, medicine",
    "experiment": "^experiment$",
    "bundle": "export, download",
    "html": "(as|a) (file|page|report|document|doc), (download|export|send|attach) ~ (card|report)",
    "effect": "estimate, magnitude, significant, significance, interval, p, se, the number, units?",
    "design": "method, design, adjust",
}
"""Decide a clause only if it has no specific phrase: "is the variant pleiotropic?" is about pleiotropy."""
FALLBACK_PHRASES: dict[Intent, str] = {
    "why": """why, y$, explain, explanation, how come, reason, rationale, justify, walk me through, eli5,
        like im #, what makes you, how (do|did) you (know|decide|get|conclude|reach), inhibit, activate,
        direction, based on what, (dont|not) (understand|get it), (what|that) ~ mean, basis, howd,
        reasoning, unpack, logic, make you say""",
    "evidence": "evidence, detail",
    "effect": "effect",
    "top": "best, drivers$",
    "verdict": """verdict, causal, (it|this|that|@|protein) ~ cause, real, legit, bottom line, tldr,
        tl dr, summary, summarise, recap, conclusion, takeaway, gist, confident, confidence, sure,
        certain, trust, believe, convincing, reliable, (good|viable|valid) target, yes or no, driver,
        upshot, still (valid|current|true|hold|stand), up to date, overall( call)?, nutshell, bet, solid,
        headline, short version, (strong|good|solid|convincing) ~ evidence, the call, your take,
        final answer, plain english, (the|short) answer, your opinion, what do you think""",
    "thanks": """thanks, thank you, thx, ty, cheers, ta, got it, makes sense,
        ^(ok |okay )?(great|cool|nice|perfect|awesome|ok|okay)$""",
}
"""Decide a message only if it has no other phrase. The first that matches is used."""
PHRASE_TIERS = (SPECIFIC_PHRASES, GENERAL_PHRASES, FALLBACK_PHRASES)

BIAS_INTENTS: set[Intent] = {
    "confounding",
    "reverse_causation",
    "selection",
    "pleiotropy",
    "assay",
    "surrogacy",
    "ancestry",
    "overlap",
}
SUBSUMED_INTENTS: dict[Intent, set[Intent]] = {
    "figure": {"effect", "colocalisation", "survival", "sensitivity", "experiment_results", "quotable"},
    "sensitivity": {"effect", "instruments"},
    "pleiotropy": {"sensitivity", "sharing", "instruments"},
    "survival": {"effect"},
    "colocalisation": {"sensitivity"},
    "assay": {"instruments"},
    "limitations": {"biases"},
    "power": {"effect", "sample_size"},
    "safety": {"drugs"},
    "ancestry": {"confounding", "design"},
    "confounding": {"design", "effect"},
    "overlap": {"design"},
    "sample_size": {"design"},
    "next_step": {"experiment"},
    "experiment_results": {"experiment", "next_step"},
    "experiment": {"assay"},
    "quotable": {"limitations", "literature"},
    "html": {"figure", "evidence", "bundle"},
    "bundle": {"ledger"},
    "worlds": {"design"},
    "top": {"sharing"},
    "strobe": {"literature"},
    "biases": BIAS_INTENTS,
}
"""If a message matches a key and one of its values, the key's answer covers both."""
FIGURE_PHRASES = {
    "forest": "forest, effect, estimate",
    "locus": "locus, locuszoom, regional, region, coloc, colocalisation",
    "scatter": "scatter, scatterplot",
    "leave_one_out": "leave (one|1) out, loo",
    "survival": "survival, kaplan, km, mortality",
    "genotype": "genotype, boxplot",
    "proteome": "proteome, volcano, manhattan",
    "experiments": "experiment, knockdown",
    "timeline": "timeline",
    "instruments": "instrument",
    "funnel": "funnel",
}
MAX_UNKNOWN_WORDS: dict[Intent, int] = {
    **dict.fromkeys(BIAS_INTENTS - {"assay"}, 2),
    **dict.fromkeys(("colocalisation", "sharing", "sensitivity", "instruments", "biases", "strobe"), 2),
    **dict.fromkeys(("limitations", "quotable", "html", "ledger", "bundle", "power", "why"), 2),
    **dict.fromkeys(
        ("safety", "survival", "next_step", "experiment_results", "drugs", "literature", "assay"), 1
    ),
}
"""How many unknown words may accompany a specific phrase. Everyday phrases tolerate fewer than jargon."""
MAX_CONTENT_WORDS_BY_TIER = (20, 4, 2)
"""A less specific phrase decides only a message that has few other content words."""
SPELLINGS = {"artifact": "artefact", "neighbor": "neighbour", "center": "centre", "studies": "study"}

QUESTION_WORDS = frozenset(
    """what whats which who how why where when is isnt are was were does do did can could would will should
    has have any""".split()  # noqa: SIM905
)
NEUTRAL_WORDS = """
    able above account across act activation activator actual add address affected after agonist agree alone
    analyses analysis angle answer antagonist apart apply approach argue arise around aside aspect assessed
    assessment assume attach available average aware away back bad base behalf behave behind believable
    below beneficial benefit besides best better beyond big bigger biggest block blocking board boost bother
    bottom break brief bring build built calc calculate calculation call care careful case causality
    causally causation ceo certainly change chemist choose chose chosen circulating cis claim class clear
    clinical clinically clinician close collaborator colleague coming comment committee common compute
    concern conclude conduct confirm confused consider consistent contain context contribute convince copy
    correct count cover cso current currently deal decent decide decision decrease definitely depend
    describe detect determine develop development differ difference different directly discuss display
    distort doubt driven drop drugging due dump earlier easy eg either email end enough enter entire error
    especially essentially estimator etc even every exact example exclude exec exist existing expect
    explained exposure extent fact factor fail fair far feed feel few field file filter final finding first
    five flag follow fool fooled format forward found frankly free friday front full further gave general
    geneticist genome genuine genuinely given glance goes going grade group hand handle hang happening happy
    hard harmful head held help helpful high highest hint hold honest honestly horizontal huge human
    identify ie implicate imply important include inconclusive independent indicate indication individual
    inflate informative inhibiting inhibition inhibitor initial instance instead insufficient interpret
    issue item itself ivs keep kept key kind kinda known lab large larger last lay layman lead leadership
    least less lie likely line list little locally loci locus long low main mainly major marker match mean
    meaningful meant measure measured measurement mendelian mere merely mess method miss mistake model
    molecule monday most mostly move name near necessary negative never new next non none normal note
    nothing null number numbers observe obvious odd offer offline often ongoing open opposite option overall
    own page pair part participant particular pass paste patient people per percent perform person phenotype
    pi pick piece plain plasma plot point population positive possibility posterior potential pp ppl precise
    precisely predict prefer present presentation previous primary print probability problem problematic
    produce profile program programme project proof proper properly protective prove provide purely put qtl
    quality quoted ran randomisation range ratio reach read ready reasonable reasonably recall recent redo
    reflect region regression relevant rely remember repeat replicate request rerun residual rest review
    reviewer rough roughly rule said sample save saw scale sceptical score section seen select sense
    separate serious set several share shareable shown shrink sign signal signature similar simple simply
    since single situation size skeptical skew slightly small solid somehow sooner sort sound source
    specific specifically stand standard start stat statistic statistical statistically statistician stats
    status step story straight strength strict stricter strong stronger strongly subject substantial
    sufficient sufficiently suggestive super supervisor support suppose suspect suspicious swap switch table
    taken talk targeting technical term tested theory therapeutic therapeutically thought threshold throw
    thus tiny together told took total totally trait trans trouble true truly turn two type typical
    uncertain uncertainty under underlie underlying underpin understand unless unresolved update upload upon
    use used useful usual valid validity value version view violate violation wasn way weak weaker weird
    went whatever whole wich wide within without word work worried worry worse write wrong wtf yield zero
""".split()  # noqa: SIM905
"""Words that do not change which topic a follow-up asks about. None names a disease on its own."""
