"""The English terms for each topic and stance. Patterns match normalised text, with names masked."""

import re


def compile_terms(terms: str) -> re.Pattern[str]:
    return re.compile(rf"(?:\b|^)(?:{terms})(?!\w)")


def _match_gap(word_count: int) -> str:
    return rf"(?: \w+){{0,{word_count}}}? "


GAP2, GAP4 = _match_gap(2), _match_gap(4)

# Clauses
CLAUSE_BOUNDARY = re.compile(
    r";|\b(?:but|(?<!doing )so(?! far| as)|although|though|while|whereas|since|however|hence|and yet)\b"
    r"|, (?:yet|which|as|where)\b|(?=\b(?:because(?= )|despite|notwithstanding|without"
    r"|(?<!compatible )(?<!consistent )with no|unless|until|if|nor|pending)\b)"
)
PREDICATE = compile_terms(
    r"is|are|was|were|has|have|had|do|does|did|can|cannot|could|may|might|must|should|would|will"
    r"|not|no|if|with|because|despite"
    r"|(?:show|suggest|support|remain|appear|look|seem|point|give|make|mean|agree|favour|raise"
    r"|lower|reduce|find"
    r"|increase|improve|worsen|predict|affect|cause|drive|share|explain|rest|need|come|indicate"
    r"|call|track|leave"
    r"|span|cross|include|exclude|colocalise|say|recommend|shorten|lengthen|reflect|argue|act"
    r"|differ|survive|move|disappear|run|attribute|advise|allow|favour|shift|reach|help|fall|line"
    r"|rate|tend|cover|note)(?:e?s|ed|d)?"
    r"|found|gave|making|suggesting|leaving|indicating|pointing|meaning|supporting|inconclusive"
    r"|unknown|untested"
)

# Stances
NEGATION = compile_terms(
    r"not|no|never|neither|nor|none|nothing|cannot|without|unlikely|lacks?|lacking|hardly|wrong|fails? to"
    r"|failed to|absence|(?:argues?|evidence(?: is)?|advises?|counts?|recommends?) against|rejects?"
    r"|mistake to|(?<!be )(?<!been )rul\w+ out(?! PROTEIN| PEER)|free (?:of|from)|doubtful|nobody"
    r"|avoid\w*|short of"
)
LATER_NEGATION = compile_terms(
    r"(?:is|are|was|were|has|have|had|does|do|did|would|should|will|must|seems?|looks?|appears?"
    r"|be)(?: \w+ly| also| been"
    r"| therefore| still| an?| the| be)* (?:not|never|unlikely|wrong|absent|lacking|ruled out"
    r"|excluded|dismissed|rejected"
    r"|a mistake|counterproductive|backfire|unwarranted|unjustified)|cannot|: (?:not|none)"
)
_SHOW = (
    r"(?:show|support|establish|demonstrat|detect|indicat|suggest|impl|justif|warrant|identif|mean"
    r"|favour|point)\w*|found|find|seen?"
)
UNSHOWN = compile_terms(
    rf"(?:no|little|without|nothing|lacks?|lack of|absence of){GAP2}(?:evidence|signs?|support"
    r"|indication|basis|hint|grounds|reason|case)"
    rf"|(?:{_SHOW}|gives?|(?:compatible|consistent) with) (?:no|nothing|little)"
)
LATER_UNSHOWN = compile_terms(
    rf"(?:not|nothing|neither|nor|never|fails? to|failed to){GAP2}(?:{_SHOW}|the same as|judged"
    r"|presented|described|regarded|read|taken as|considered)"
    r"|unsupported|no(?: \w+){1,4} (?:was|is|were) (?:detected|found|seen)"
)
UNKNOWN = compile_terms(
    r"whether|unknown|unclear|uncertain|inconclusive|undetermined|undecided|unsettled|open question"
    r"|(?:remains?|stays?|is|left|still) open"
    r"|un(?:tested|assessed|examined|checked|testable|answered|addressed|explored)|insufficient"
    r"|too (?!weak)(?:\w+ ){1,3}to|not enough"
    rf"|(?:not|cannot|unable to|no way|neither|nor|impossible){GAP4}(?:tell|say|said|know|known"
    r"|assess\w*|test(?:ed|able)?|check\w*|evaluat\w+"
    r"|examin\w+|address\w*|determin\w+|decid\w+|conclud\w+|settle\w*|pin|attribut\w+|assign\w*"
    r"|answer\w*|conclusive|judge|cover\w*|available|given"
    r"|be (?:run|applied|performed|done|computed)|apply|claim\w*|assum\w+|infer\w*|drawn?)"
    r"|unavailable|not compared|nothing is known|not (?:yet )?(?:clear|possible)|makes no claim"
    r"|not follow that|says? nothing|silent"
    r"|no (?:\w+ )?(?:data|information|conclusion|verdict|direction|assessment)"
    r"|(?:yet|remains?|still) to be|either way|not possible to|may or may not"
    r"|(?:survival|mortality)(?: \w+){0,2} unresolved"
)
UNEXCLUDED = compile_terms(
    rf"(?:not|cannot|nor|never){GAP2}(?:rul\w+(?: \w+)? out|exclud\w+(?! zero| one| the null)"
    r"|dismiss\w*)|one of (?:the|them|these)"
)
SUPPOSITION = compile_terms(
    rf"(?:not|cannot|no|nothing|neither|short of){GAP2}(?:prov(?:e[sdn]?)|proof|guarantee\w*"
    r"|necessarily|definitive\w*|certain\w*)|need not|unproven"
    rf"|(?:should|must|needs? to|ha(?:ve|s) to|ought to|could){GAP2}(?:assess|check|test|replicat"
    r"|confirm|repeat|evaluat|examin|validat|run|done|follow|fix)\w*"
    r"|^(?!.*\b(?:no|not)\b).*(?:is|are|be) (?:\w+ )?(?:needed|required)"
    r"|(?:posterior|probabilit\w+|chance)(?=.*\d)|before (?:any|the) experiment|initially"
    r"|previously(?= unresolved)|would(?: help)?(?: to)? (?:tell|separate|distinguish|resolve"
    r"|settle|confirm|favour)"
)
CONDITION = compile_terms(
    r"if|unless|until|pending|assuming|provided|before(?= \w)|future|next(?: step)?|awaits?"
    r"|awaiting|needs?(?! to)(?!.*(?:inhibit|activat|agonist))|requires?"
    r"|(?:check|test)(?:s|ed|ing)? for|(?:(?:estimators|methods)(?: that are)? robust|prone"
    r"|vulnerable|exposed|susceptible) to"
    r"|to (?:test|check|assess|see|confirm|settle)"
    r"|^[ ,:]*(?:and |then )?(?:assess|check|replicate|repeat|run|use|order|perturb|fine map|fix"
    r"|(?:were|should) (?:PROTEIN|it))"
)
IF = re.compile(r" ?(?:if|assuming|provided|were (?:PROTEIN|it)|should (?:PROTEIN|it|an?))\b")
POSSIBLE = compile_terms(
    r"may|might|could|can|possibl\w+|perhaps|potential\w*|candidates?|fits?|room for|hints?"
    r"|(?:mr|estimate|result) suggests(?= an? (?:\w+ )?effect)|leading alternative"
)
PROBABLE = compile_terms(
    r"(?:un)?likely|probabl\w+|appears?|seems?|looks?|expected|apparent\w*|detectable|clear|mr|genetic\w*"
)

CAVEAT = compile_terms(
    r"not|no|cannot|only|but|if|may|possible|failed|inconclusive|opposed|weak|overlap|mismatch|mhc|receptor"
)

# Directions
UP = (
    r"more|higher|high|greater|rais\w+|increas\w+|elevat\w+|ris(?:e|es|ing)|boost\w*|enhanc\w+|up"
    r"|climbs?|adds?|extra|excess|restor\w+"
)
DOWN = (
    r"less|lower\w*|low|fewer|reduc\w+|decreas\w+|fall\w*|drops?|down|cut\w*|loss(?! of function)"
    r"|deficiency|too little|declin\w+|diminish\w*|lessen\w*|dampen\w*"
)
INHIBIT = (
    r"inhibit\w*|block\w*|antagoni\w+|suppress\w*|silenc\w+|neutralis\w+|deplet\w+|downregulat\w+"
    r"|degrad\w+|knock\w*"
)
ACTIVATE = r"activat\w+|agoni\w+|stimulat\w+|upregulat\w+|augment\w+|supplement\w+|overexpress\w+"
_EXPOSURE = (
    r"(?:PROTEIN|protein|metabolite|exposure|biomarker|expression|it|its (?:levels?|activity)"
    r"|levels?(?! of OUTCOME)|abundance)"
)
_FILLER = (
    r"(?: (?:of|in|the|this|genetically|predicted|proxied|circulating|plasma|blood|measured"
    r"|lifelong|levels?|amounts?))*"
)
EXPOSURE_CHANGE = compile_terms(
    rf"(?:{UP}|{DOWN}){_FILLER} {_EXPOSURE}|{INHIBIT}|{ACTIVATE}"
    rf"|(?:turn|dial|bring|push)\w*{_FILLER} {_EXPOSURE} (?:up|down)"
    rf"|{_EXPOSURE}(?: levels?)? (?:lowering|raising|reduction|elevation|rises|falls|goes (?:up"
    r"|down)|(?:\w+ )?(?:be|is|are) (?:lowered|raised|reduced|increased|boosted|higher|lower))"
    r"|(?<=causal: )(?:lower|raise)|(?<=direction is )(?:to )?(?:lower|raise)\w*"
)
NOT_A_CHANGE = compile_terms(
    rf"(?:{UP}|{DOWN})(?: \w+)? (?:likely|than|of the|power|h[34]|posterior|probability|confidence"
    r"|ci|bound|limit|variants?|ld|variance|exposed|prone)"
    r"|(?:follow|set|line|lines|hold|holds|back|backs|backing|backed|picks?|shows?|adds?|ends?) up"
    r"|(?:is|are|too|very) (?:high|low)|or more|times lower"
    r"|more(?= severe| diseased)|better (?:thought|seen)"
    r"|better (?:explain|power|describ|read|known)\w*|(?:comes?|boils?) down"
    r"|better (?:regarded|treated|viewed)|loss of function(?:(?: \w+)? protective)?"
    r"|rais\w+(?= no| a flag| concern)|highest"
)
BENEFICIAL_CHANGE = compile_terms(
    r"(?:(?:direction|change|shift)(?: \w+){0,2} that|what|whatever) (?:\w+ )?(?:improves?|helps?"
    r"|benefits?)|^[ ,:]*improving"
)
_DEATH, _LIFE = r"(?:mortality|deaths?|dying)", r"(?:survival|life\w*|lives|longevity)"
_WORSE = (
    r"wors\w+(?! the other| another)|harm(?:s|ful|ing)?|aggravat\w+|exacerbat\w+|damag\w+"
    r"|deleterious|detrimental|hurts?|sicker|bad|poorer|promotes?"
)
_BETTER = (
    r"improv\w+|better|protect\w+|benefi\w+|milder|eas(?:e|es|ing)|alleviat\w+|reliev\w+|healthier"
    r"|prevent(?:s|ing)?|help(?:s|ing)?(?! to| one| \w+(?:e|ish) )|ameliorat\w+|good for|guards?"
)
OUTCOME_CHANGE = compile_terms(
    rf"(?P<death_up>(?:{UP}|{_WORSE}){GAP2}{_DEATH}|{_DEATH} (?:\w+ )?(?:{UP})|die (?:sooner|earlier"
    r"|more)|kill\w*)"
    rf"|(?P<death_down>(?:{DOWN}|{_BETTER}){GAP2}{_DEATH}|{_DEATH} (?:\w+ )?(?:{DOWN}|benefit)|die less)"
    rf"|(?P<life_up>(?:{UP}|{_BETTER}|longer|length\w+|prolong\w*|extend\w*|sav\w+){GAP2}{_LIFE}"
    rf"|improv\w+ (?:\w+ ){{1,4}}and {_LIFE}|outliv\w+|liv\w+ longer"
    rf"|{_LIFE} (?:benefit|advantage|improv\w+|gain))"
    rf"|(?P<life_down>(?:{DOWN}|{_WORSE}|short\w+|costs?){GAP2}{_LIFE}|{_LIFE} (?:worsen\w*|suffers))"
    rf"|(?P<harm_up>{_WORSE}|(?<!less )severe)|(?P<harm_down>{_BETTER})|(?P<level_up>{UP})"
    rf"|(?P<level_down>{DOWN})"
)
OUTCOME = compile_terms(
    r"OUTCOME\d+|disease|severity|severe|risk|odds|outcome|heart|phenotype|scans?|imaging"
)
SURVIVAL = compile_terms(rf"{_DEATH}|survival|longevity|lifespan")
OBSERVATIONAL = compile_terms(
    r"observ\w+(?!.*\b(?:mr|genetic))|measured (?:PROTEIN|protein|levels?)|crude|adjusted association"
)
GENETIC = compile_terms(r"mr|genetic\w*|inherit\w*|alleles?|carriers")
ASSOCIATION = compile_terms(
    r"associat\w+|correlat\w+|link\w*|(?:go|goes|went|going|comes?) (?:along )?with|tracks?|mr"
    r"|estimates?|genetically|observ\w+"
    r"|(?:people|participants|those) (?:with|who)|carriers|per|odds ratio|correspond\w*|direction"
)
EXPERIMENT = compile_terms(
    r"(?<!natural )experiment\w*|knock\w*|perturb\w+|lab|laboratory|bench|in vi(?:tro|vo)"
    r"|(?:functional|cell\w*) (?:work|stud\w+|data|assays?|validation|tests?)"
)

NOT_ADVICE = compile_terms(
    rf"{EXPERIMENT.pattern}|allele|copy|(?:disease|risk|severity) (?:\w+ ){{0,2}}(?:raises?"
    r"|lowers?) (?:PROTEIN|it)"
)
METHOD_TOPICS = ("estimators", "overlap", "ancestry", "outliers")
NOT_ADVICE_TOPICS = ("safety", "tractability", "clinical", "survival", "certainty")
JUDGEMENT = compile_terms(
    r"(?P<against>rul\w+ (?:PROTEIN |it )out|rul\w+ out PROTEIN|(?:PROTEIN"
    r"|it)(?: (?:\w+ ){1,3}ruled out)|(?:dismiss|reject|exclud"
    r"|clear(?=ed))\w*(?: of)? PROTEIN|PROTEIN (?:\w+ ){1,2}(?:dismissed|rejected|cleared|excluded"
    r"|neutral|innocent))"
    r"|(?:evidence|support|case|signal) for PROTEIN(?! does| is| appears)|favour of PROTEIN"
    r"|PROTEIN is (?:\w+ )?supported|(?:points?|belongs?|attributed|credited"
    r"|down)(?: \w+)? to PROTEIN|(?:favours?|implicates?|supports?|chooses|picks) PROTEIN"
    r"|PROTEIN (?:\w+ ){0,2}(?:matters|involved|implicated)"
    r"|(?:role|bearing|difference|impact|influence) (?:in|on|to) (?:the )?(?:disease|severity"
    r"|OUTCOME\d+)"
)
"""A clause with no other topic that passes judgement on the exposure."""

# Topics. A name that starts with "not " lists antonyms of the topic.
_INSTRUMENT = r"(?:instrument\w*|f(?: statistic)?|pqtls?|cis variants?)"
PROPOSABLE_TOPICS = ("experiment", "knockdown", "cell_perturbation", "estimators", "replication")
PROPOSAL = compile_terms(
    r"would|could|will|should|next|propos\w+|recommend\w+|suggested|suggests an?|costs?|costing|pay"
    r"|worth|advised|calls? for|warrant\w*"
)
_NULL = r"(?:zero|the null|null|one|unity|no effect)"
RECORDED_TERMS = {
    "cause": (
        r"(?<!other )(?<!other likely )(?<!locus is )(?<!locus looks )(?<!not )causal(?:ly)?"
        r"(?! (?:variant|signal|snp|estimate|test|inference|question|proteins|verdict|claim|conclusion))"
        r"|(?<=not )causal(?! variant)|(?<!reverse )caus(?:ation|ality)"
        r"|(?<!the )(?<!common )(?<!shared )(?<!all )(?<!disease )caus(?:e|es|ing)(?! of the failed)"
        r"|(?<=is the )(?<!disease is the )cause|drivers?"
        r"|(?<!disease )driv(?:es?|ing)(?! both| the (?:result|association|signal|estimate))|culprit"
        r"|responsible|contribut(?:es|or|ing) to|triggers?|upstream"
        r"|plays? (?:an?|no|any) (?:\w+ )?(?:role|part)(?! in the verdict)"
    ),
    "effect": (
        r"(?:PROTEIN|protein|it) (?:\w+ ){0,3}?(?:affects?|influences?|alters?|changes?"
        r"|moves?) (?:the )?(?:OUTCOME\d+|disease|outcome|severity|risk|scan)"
        r"|(?:no|an|any|real|genuine|meaningful) effect(?! (?:on (?:survival|mortality)|of [-+\d]"
        r"|allele|estimate|size|typical|confirms|would|of the disease|here|that large|as large"
        r"|of that))|(?:effect|signal|link|association)(?: on \w+)? is (?:real|genuine|biological)"
    ),
    "not effect": r"unrelated|irrelevant|inert|harmless",
    "advance": (
        r"advanc\w+|pursu\w+|(?<!de)prioritis\w+|(?:go|move|take|taken|taking"
        r"|carried)(?: \w+)? (?:forward|ahead)|proceed\w*|green light|invest\w*(?<!igate)(?<!igation)"
        r"|(?:good|promising|attractive|viable|credible|valid|strong|compelling|therapeutic|drug"
        r"|suitable|worthwhile) (?:target|candidate)|worth targeting|(?<=not )a target|spend\w*"
        r"|as a target|worth (?:following|developing)|(?:a|high) priority|moving ahead"
        r"|(?:reason|ready) to target"
    ),
    "not advance": (
        r"dropp\w+|drop (?:it|PROTEIN|this|the)|deprioritis\w+|abandon\w*|shelv\w+|discard\w*|set aside"
        r"|pass on|dead end|poor target"
    ),
    "association": (
        r"PROTEIN (?:is|was|remains|looks|appears) (?:\w+ )?(?:associated|correlated|linked) (?:with"
        r"|to)(?! PEER)|PROTEIN tracks|(?:relationship|association|link) with (?:the )?(?:disease"
        r"|severity|OUTCOME\d+)|(?:link|relationship|association) between PROTEIN"
    ),
    "causal_signal": r"causal signal|signal is causal",
    "heterogeneity": r"heterogene\w+",
    "estimators_agree": (
        r"(?:egger|median|estimators|sensitivity analyses|robust methods)(?=.*\b(?:agree|consistent"
        r"|similar|concordant|confirm|support))"
    ),
    "patients": r"patients?",
    "not survival": rf"(?:{_DEATH}|survival)(?: \w+){{1,2}} (?:neutral|unaffected|unchanged)",
    "next_knockdown": (
        r"(?:next|recommend\w*|propos\w+)(?: \w+:?){0,4} (?:\S+ )?knock\w*"
        r"|knock\w*(?: \w+){1,4} (?:next|recommended|proposed)"
    ),
    "next_cell_perturbation": (
        r"(?:next|recommend\w*|propos\w+)(?: \w+:?){0,4} (?:\S+ )?cell"
        r"|cell(?: \w+){1,4} (?:next|recommended|proposed)"
    ),
    "has_estimate": r"(?<=no )(?:mr|causal) estimate",
    "small_effect": r"(?:small|smaller|modest|tiny) effects?",
    "decoy": (
        r"decoy|bystander|passenger|(?:a|only|just|mere\w*) (?:bio)?marker|spurious|red herring"
        r"|(?:effect|association|signal)(?: \w+)? (?:vanish|disappear)\w*|false (?:lead|positive)"
    ),
    "surrogate": r"surrogate",
    "unresolved": (
        r"(?<!survival )(?<!mortality )unresolved|inseparable"
        r"|indistinguishable(?! from (?:zero|the null))|collinear\w*|entangled|tied with"
        r"|(?:other|another) protein shares"
    ),
    "separable": (
        r"(?:separat(?:es?|ed|ing)|distinguish\w*|disentangl\w+|singl\w+ out)(?! (?:causal "
        r"|genetic )?(?:variants?|signals?|ones|a shared))|apart(?! from the)|resolv(?:e|es|ed)"
    ),
    "peer_cause": (
        rf"PEER (?:is|as|(?:appears|seems) to be){GAP2}(?:causal|cause|driver|culprit|target)"
        r"|PEER (?:that )?(?:drives|causes|raises|increases|lowers|matters)"
        r"|(?:belongs|attributed|points) to PEER"
    ),
    "not peer_cause": r"rul\w+ PEER out|rul\w+(?= out PEER)|PEER (?:\w+ ){1,2}(?:innocent|excluded)",
    "inconclusive": (
        r"(?:verdict|evidence|result|card|case|PROTEIN|it|analysis|overall)(?: (?:on"
        r"|for) PROTEIN)?(?: \w+)?:? (?:inconclusive|insufficient)(?! (?:on|for|about) (?:survival"
        r"|mortality))|inconclusive verdict|uninformative|unconvincing|(?:evidence"
        r"|case)(?: for PROTEIN)? (?:is|remains) (?:thin|weak)"
    ),
    "confounding": (
        r"confound(?:ing|ed|ers?)(?! by (?:ld|linkage)| estimate)|(?:common|shared) cause"
        r"|(?:third|hidden) factor"
    ),
    "reverse_causation": (
        r"reverse caus\w+|consequence|downstream|follows? the disease|readout of"
        r"|(?:result|effect|symptom) of (?:the )?disease|from (?:the )?disease to"
        r"|disease (?:\w+ )?(?:raises|lowers|drives|causes|changes|alters|affects|acting on)"
    ),
    "selection": (
        r"(?<!instrument )selection|collider|ascertainment"
        r"|who (?:is|was|were|gets?|got) (?:measured|scanned|imaged)"
    ),
    "pleiotropy": (
        r"pleiotrop\w+|(?:another|other|different|separate) (?:path\w*|route)"
        r"|(?:by|from|to|reflects) (?:ld|linkage)|independently of|bypass\w*"
    ),
    "not pleiotropy": r"only through (?:PROTEIN|th(?:e|is) protein)",
    "not measurement_artifact": r"(?:consistent|same|uniform|stable) (?:across|between|in all) centres",
    "measurement_artifact": (
        r"(?<!selection )(?<!ld )art[ei]fact(?! of (?:sel|ld|link))\w*|batch"
        r"|(?:assay|measurement|technical) (?:problem|error|issue|scale)"
    ),
    "shared_variant": (
        r"colocalis(?:es?|ed|ing)(?! (?:instead )?with (?!both|PROTEIN|OUTCOME|the|disease|that|it"
        rf"|severity)\w)|(?<=no )coloc\w+|(?:shar\w+|same|common){GAP2}(?:variant"
        r"|signal)s?(?! with PEER)|(?:variant|signal) (?:is )?shared"
        r"|(?:strong|good|convincing|clear|robust|supported by|backed by|high) coloc\w+"
        r"|coloc\w+ (?:\w+ )?(?:is|was) (?:\w+ )?(?:strong|good|convincing|established|supported|high"
        r"|confirmed)"
    ),
    "not shared_variant": r"(?:weak|poor) coloc\w+|coloc\w+ (?:\w+ )?(?:is|was) (?:weak|poor|low|absent)",
    "distinct_variants": rf"(?:distinct|separate|different){GAP2}(?:variants?|signals)",
    "strong_instrument": (
        rf"(?:strong|robust|powerful|good|sound|adequate|solid|valid|usable)(?:ly)?{GAP2}{_INSTRUMENT}"
        rf"|{_INSTRUMENT}{GAP4}(?:strong|robust|sound|adequate|solid)"
        r"|(?<=no )(?:genetic |cis )?instrument(?! is listed)"
    ),
    "not strong_instrument": (
        rf"(?:weak(?:ly)?|poor) (?:\w+ )?{_INSTRUMENT}(?! bias| towards)|{_INSTRUMENT}{GAP4}weak"
    ),
    "significant": (
        rf"significan(?:t|tly|ce)|(?:exclud\w+|clear of|(?:away|differ\w+|distinguishable) from) {_NULL}"
    ),
    "not significant": (
        rf"(?:includ|cross|span|straddl|overlap|contain|cover)\w* {_NULL}"
        r"|(?:is|was|are|essentially) (?:null|flat)|(?:close to|near|around|essentially"
        r"|indistinguishable from) zero"
    ),
    "level+1": r"(?<!false )positive(?:ly)?|above zero",
    "level-1": r"negative(?:ly)?(?! result| finding)|inverse(?:ly)?(?! variance)|below zero",
    "agreement": (
        r"(?:observ\w+|association)(?=.*\b(?:agree\w*|concordant|same (?:way|direction)))"
        r"|(?:agree\w*|matches|confirms|backs up|supports|consistent|concordant"
        r"|in line)(?=(?: with)? the (?:\w+ )?(?:observ|association))"
    ),
    "not agreement": r"disagree\w*|conflict\w*|discordant|contradict\w*|opposite (?:signs|ways|directions)",
    "aligned": (
        rf"(?:{_DEATH}|survival){GAP4}(?:align\w+|same (?:way|direction)|agrees?|favourable|supports?)"
        r"|aligned"
    ),
    "opposed": (
        rf"(?:{_DEATH}|survival){GAP4}(?:oppos\w+|other way|wrong (?:way|direction)|opposite)|misaligned"
        r"|oppos\w+ (?:by )?survival"
    ),
    "survival": rf"(?<!\d )(?:{_DEATH}|survival|longevity|lifespan|life expectancy)(?!.*\d)",
    "experiment": rf"(?:{EXPERIMENT.pattern}|in cells|was (?:silenced|deleted|blocked))",
    "knockdown": r"knock\w*",
    "cell_perturbation": r"cell\w*",
    "confirmed": (
        r"confirmed|validated|verified|borne out|(?:experiment|knockdown|perturbation"
        r"|direct test)s? (?:\w+ ){0,3}(?:confirms|changed|improved|reduced|showed)"
    ),
    "failed": r"fail(?:ed|ure)(?! to)",
    "not failed": r"(?:every|all)(?: \w+){1,3} passed|passe[sd] (?:every|all)",
    "powered": (
        r"(?:well|adequately|sufficiently|fully) powered"
        r"|(?:ample|enough|adequate|sufficient|good|high) power"
    ),
    "not powered": (
        r"underpowered|(?:ci|interval) is (?:very )?wide|wide (?:ci|interval)"
        r"|(?:low|limited|little) power"
    ),
}
UNRECORDED_TERMS = {
    "safety": (
        r"(?:un)?safe\w*|no (?:harm|risk|downside)|any harm|toxic\w*|tolera\w+|side effects?|adverse"
        r"|benign|risk free|off target|liabilit\w+"
    ),
    "tractability": (
        r"(?:un)?drugg\w+|(?:in)?tractab\w+|to drug|amenable|antibod\w+|small molecules?|oral\w*"
        r"|secreted|pocket|accessible|eas(?:y|ily)|readily|straightforward|feasible|simple|cheap\w*"
    ),
    "clinical": (
        r"approv\w+|licen[sc]\w+|marketed|on the market|trials?|phase|clinic\w*|existing"
        r"|already (?:exists?|in|on|available|being|used|target\w*)|repurpos\w+|precedence|efficac\w+"
        r"|effective|(?:will|would) work|works|worked|(?:bound|sure|going) to"
    ),
    "other_studies": (
        r"literature|publi(?:sh|ca)\w+|papers?|meta analys\w+|well (?:known|established)|known|textbook"
        r"|reported (?:elsewhere|before)|elsewhere"
        r"|(?:previous|prior|earlier|other|another|independent|external|recent|several|second|third"
        rf"|multiple|many){GAP2}(?:stud\w+|cohorts?|work|reports?|research|data|datasets?|groups"
        r"|populations?|biobanks?|ancestries|findings)"
    ),
    "replication": r"replicat\w+|reproduced",
    "timing": (
        r"days?|weeks?|months?|hours?|years?|rapid\w*|quick\w*|fast\w*|immediate\w*|soon|overnight"
        r"|permanent\w*|reversible|durable|(?<!too )early|late|dose\w*(?!.*\b(?:tissue|timing))|lasting"
    ),
    "ranking": (
        r"(?:strong|larg|bigg|high|great|clear|weak|low|saf)est(?! (?:\w+ )?(?:signal|variant|cis))"
        r"|(?<!at )best(?! (?:explan\w+|explained|explains|described|explain|read|describ|seen|estimate"
        r"|understood|treated|interpret))|top|unique\w*|unprecedented|novel|first in|breakthrough"
        r"|most (?:\w+ )?(?:important|promising|potent|powerful|significant|compelling|convincing"
        r"|attractive|proteins|patients|people)|few targets|(?:any|all"
        r"|every) other|of all|rank\w*|(?:stronger"
        r"|better|likelier|more likely) (?:candidate|cause|target|driver)|(?:main|major|key|sole"
        r"|primary|only|dominant|leading) (?:cause|driver)"
    ),
    "certainty": (
        r"prov(?:e|es|ed|en|ing)|proof|certain(?:ly|ty)?|defini(?:te|tive)(?:ly)?|conclusive\w*"
        r"|guarantee\w*|undoubt\w+|unequivocal\w*|(?:beyond|no|without)(?: \w+)? (?:doubt|question"
        r"|dispute)|cur(?:e|es|ed|ative)"
        r"|will (?!need|have to|be needed|not)\w+|(?:completely|entirely|fully|wholly) (?:ruled"
        r"|excluded)|establishes|settles|overwhelming|be sure|no chance|(?:pleiotropy|confounding"
        r"|causation|bias\w*) (?:ha\w+ been|is|was|can be) (?:ruled out|excluded)|rul(?:es"
        r"|ed) out (?:\w+ )?(?:pleiotropy|confounding|bias)|irrefutabl\w+|indisputabl\w+|(?:all|every"
        r"|any) (?:\w+ ){0,3}(?:bias\w*|alternatives?|explanations?)|for good|once and for all"
        r"|established (?:cause|driver|target|fact)|eliminat\w+|always|never|impossible that"
    ),
    "biology": (
        r"revers\w+ (?:\w+ )?disease|(?:every|all|across) (?:\w+ )?(?:groups?|ancestr\w+)"
        r"|explained by (?:age|sex|bmi)"
        r"|expressed|(?:acts?|acting|works?|operat\w+) (?:by|via|in)(?! another| a different)"
        r"|by (?:rais|increas|promot|driv|damag|block|activat|stimulat|trigger|impair|weaken|alter)ing"
        r"|mediat\w+|signalling|encod\w+|regulat\w+|binds?"
        r"|subgroups?|older|younger|adults?|ages?|sex|(?:especially|particularly|mainly|only|stronger"
        r"|larger) (?:in|among)|linear\w*|rare(?! variant)|common in"
    ),
    "magnitude": r"doubl\w+|halv\w+|half|twice|tripl\w+|dramatic\w*|huge|enormous|massive|many times",
    "outliers": r"outliers?|mhc",
    "overlap": r"(?<!interval )overlap\w*|independent (?:samples|of each other)",
    "ancestry": r"ancestr\w+|real (?:world|population|cohort|patients)",
    "estimators": (
        r"second instrument|ivw|wald|two sample|two stage|egger|weighted (?:median|mode)|leave one out"
        r"|sensitivity analys\w+|steiger|fine map|susie|estimators"
    ),
}
UNRECORDED_TOPICS = frozenset(UNRECORDED_TERMS)
"""No typed result settles these, so only a line of the card can support them."""
SOURCE_NAMES = ("chembl", "gnomad", "epigraphdb", "opengwas", "catalog", "europe", "pmc", "retrieved")
TOPICS = {topic: compile_terms(terms) for topic, terms in (RECORDED_TERMS | UNRECORDED_TERMS).items()}
