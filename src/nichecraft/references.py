"""The works that a report can cite. Lists of over seven authors are cut to six."""
# ruff: noqa: E501

REFERENCES = {
    "Aiello-Lammens et al. 2015": "Aiello-Lammens ME, Boria RA, Radosavljevic A, Vilela B, Anderson RP (2015). spThin: an R package for spatial thinning of species occurrence records for use in ecological niche models. Ecography 38: 541–545. https://doi.org/10.1111/ecog.01132",
    "Allouche et al. 2006": "Allouche O, Tsoar A, Kadmon R (2006). Assessing the accuracy of species distribution models: prevalence, kappa and the true skill statistic (TSS). Journal of Applied Ecology 43: 1223–1232. https://doi.org/10.1111/j.1365-2664.2006.01214.x",
    "Allouche et al. 2008": "Allouche O, Steinitz O, Rotem D, Rosenfeld A, Kadmon R (2008). Incorporating distance constraints into species distribution models. Journal of Applied Ecology 45: 599–609. https://doi.org/10.1111/j.1365-2664.2007.01445.x",
    "Balej et al. 2025": "Balej P, Moudrý V, Prajzlerová D, Gábor L, Sillero N, Rocchini D, Šímová P (2025). Species-observer link and kernel density estimation of background points allow for sampling bias correction in bird species distribution models. Ecography 2025: e08202. https://doi.org/10.1002/ecog.08202",
    "Barbet-Massin et al. 2012": "Barbet-Massin M, Jiguet F, Albert CH, Thuiller W (2012). Selecting pseudo-absences for species distribution models: how, where and how many? Methods in Ecology and Evolution 3: 327–338. https://doi.org/10.1111/j.2041-210X.2011.00172.x",
    "Barve et al. 2011": "Barve N, Barve V, Jiménez-Valverde A, Lira-Noriega A, Maher SP, Peterson AT, et al. (2011). The crucial role of the accessible area in ecological niche modeling and species distribution modeling. Ecological Modelling 222: 1810–1819. https://doi.org/10.1016/j.ecolmodel.2011.02.011",
    "Bates et al. 2024": "Bates S, Hastie T, Tibshirani R (2024). Cross-validation: what does it estimate and how well does it do it? Journal of the American Statistical Association 119: 1434–1445. https://doi.org/10.1080/01621459.2023.2197686",
    "Booth et al. 2014": "Booth TH, Nix HA, Busby JR, Hutchinson MF (2014). BIOCLIM: the first species distribution modelling package, its early applications and relevance to most current MaxEnt studies. Diversity and Distributions 20: 1–9. https://doi.org/10.1111/ddi.12144",
    "Breiner et al. 2015": "Breiner FT, Guisan A, Bergamini A, Nobis MP (2015). Overcoming limitations of modelling rare species by using ensembles of small models. Methods in Ecology and Evolution 6: 1210–1218. https://doi.org/10.1111/2041-210X.12403",
    "Brier 1950": "Brier GW (1950). Verification of forecasts expressed in terms of probability. Monthly Weather Review 78: 1–3.",
    "Carpenter et al. 1993": "Carpenter G, Gillison AN, Winter J (1993). DOMAIN: a flexible modelling procedure for mapping potential distributions of plants and animals. Biodiversity and Conservation 2: 667–680. https://doi.org/10.1007/BF00051966",
    "Chapman 2005": "Chapman AD (2005). Principles and methods of data cleaning: primary species and species-occurrence data, version 1.0. Report for the Global Biodiversity Information Facility, Copenhagen.",
    "Chauvier et al. 2021": "Chauvier Y, Zimmermann NE, Poggiato G, Bystrova D, Brun P, Thuiller W (2021). Novel methods to correct for observer and sampling bias in presence-only species distribution models. Global Ecology and Biogeography 30: 2312–2325. https://doi.org/10.1111/geb.13383",
    "Chen et al. 2010": "Chen Y, Welling M, Smola A (2010). Super-samples from kernel herding. Proceedings of the 26th Conference on Uncertainty in Artificial Intelligence: 109–116.",
    "Cortes and Vapnik 1995": "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20: 273–297. https://doi.org/10.1007/BF00994018",
    "Da Re et al. 2023": "Da Re D, Tordoni E, Lenoir J, Lembrechts J, Vanwambeke S, Rocchini D, Bazzichetto M (2023). USE it: uniformly sampling pseudo-absences within the environmental space for applications in habitat suitability models. Methods in Ecology and Evolution. https://doi.org/10.1111/2041-210X.14209",
    "Dormann et al. 2013": "Dormann CF, Elith J, Bacher S, Buchmann C, Carl G, Carré G, et al. (2013). Collinearity: a review of methods to deal with it and a simulation study evaluating their performance. Ecography 36: 27–46. https://doi.org/10.1111/j.1600-0587.2012.07348.x",
    "Elith et al. 2008": "Elith J, Leathwick JR, Hastie T (2008). A working guide to boosted regression trees. Journal of Animal Ecology 77: 802–813. https://doi.org/10.1111/j.1365-2656.2008.01390.x",
    "Elith et al. 2010": "Elith J, Kearney M, Phillips S (2010). The art of modelling range-shifting species. Methods in Ecology and Evolution 1: 330–342. https://doi.org/10.1111/j.2041-210X.2010.00036.x",
    "Etherington 2019": "Etherington TR (2019). Mahalanobis distances and ecological niche modelling: correcting a chi-squared probability error. PeerJ. https://doi.org/10.7717/peerj.6678",
    "Fithian et al. 2015": "Fithian W, Elith J, Hastie T, Keith DA (2015). Bias correction in species distribution models: pooling survey and collection data for multiple species. Methods in Ecology and Evolution 6: 424–438. https://doi.org/10.1111/2041-210X.12242",
    "Flach and Kull 2015": "Flach PA, Kull M (2015). Precision-recall-gain curves: PR analysis done right. Advances in Neural Information Processing Systems 28: 838–846.",
    "Friedman 1991": "Friedman JH (1991). Multivariate adaptive regression splines. The Annals of Statistics 19: 1–67. https://doi.org/10.1214/aos/1176347963",
    "Friedman et al. 2010": "Friedman J, Hastie T, Tibshirani R (2010). Regularization paths for generalized linear models via coordinate descent. Journal of Statistical Software 33: 1–22. https://doi.org/10.18637/jss.v033.i01",
    "Geurts et al. 2006": "Geurts P, Ernst D, Wehenkel L (2006). Extremely randomized trees. Machine Learning 63: 3–42. https://doi.org/10.1007/s10994-006-6226-1",
    "Golding and Purse 2016": "Golding N, Purse BV (2016). Fast and flexible Bayesian species distribution modelling using Gaussian processes. Methods in Ecology and Evolution 7: 598–608. https://doi.org/10.1111/2041-210X.12523",
    "Hirzel et al. 2006": "Hirzel AH, Le Lay G, Helfer V, Randin C, Guisan A (2006). Evaluating the ability of habitat suitability models to predict species presences. Ecological Modelling 199: 142–152. https://doi.org/10.1016/j.ecolmodel.2006.05.017",
    "Künsch 1989": "Künsch HR (1989). The jackknife and the bootstrap for general stationary observations. The Annals of Statistics 17: 1217–1241. https://doi.org/10.1214/aos/1176347265",
    "Lele et al. 2012": "Lele SR, Moreno M, Bayne E (2012). Dealing with detection error in site occupancy surveys: what can we do with a single survey? Journal of Plant Ecology 5: 22–31. https://doi.org/10.1093/jpe/rtr042",
    "Linnenbrink et al. 2024": "Linnenbrink J, Milà C, Ludwig M, Meyer H (2024). kNNDM CV: k-fold nearest-neighbour distance matching cross-validation for map accuracy estimation. Geoscientific Model Development 17: 5897–5912. https://doi.org/10.5194/gmd-17-5897-2024",
    "Liu et al. 2013": "Liu C, White M, Newell G (2013). Selecting thresholds for the prediction of species occurrence with presence-only data. Journal of Biogeography 40: 778–789. https://doi.org/10.1111/jbi.12058",
    "Liu et al. 2018": "Liu C, White M, Newell G (2018). Detecting outliers in species distribution data. Journal of Biogeography 45: 164–176. https://doi.org/10.1111/jbi.13122",
    "Lotwick and Silverman 1982": "Lotwick HW, Silverman BW (1982). Methods for analysing spatial processes of several types of points. Journal of the Royal Statistical Society, Series B 44: 406–413. https://doi.org/10.1111/j.2517-6161.1982.tb01221.x",
    "MacKenzie et al. 2002": "MacKenzie DI, Nichols JD, Lachman GB, Droege S, Royle JA, Langtimm CA (2002). Estimating site occupancy rates when detection probabilities are less than one. Ecology 83: 2248–2255. https://doi.org/10.1890/0012-9658(2002)083[2248:ESORWD]2.0.CO;2",
    "Marmion et al. 2009": "Marmion M, Parviainen M, Luoto M, Heikkinen RK, Thuiller W (2009). Evaluation of consensus methods in predictive species distribution modelling. Diversity and Distributions 15: 59–69. https://doi.org/10.1111/j.1472-4642.2008.00491.x",
    "Mendes et al. 2020": "Mendes P, Velazco SJE, de Andrade AFA, De Marco P (2020). Dealing with overprediction in species distribution models: how adding distance constraints can improve model accuracy. Ecological Modelling 431: 109180. https://doi.org/10.1016/j.ecolmodel.2020.109180",
    "Moudrý and Šímová 2012": "Moudrý V, Šímová P (2012). Influence of positional accuracy, sample size and scale on modelling species distributions: a review. International Journal of Geographical Information Science.",
    "Moudrý et al. 2024": "Moudrý V, Bazzichetto M, Remelgado R, Devillers R, Lenoir J, Mateo RG, et al. (2024). Optimising occurrence data in species distribution models: sample size, positional uncertainty, and sampling bias matter. Ecography 2024: e07294. https://doi.org/10.1111/ecog.07294",
    "Mrkvička et al. 2021": "Mrkvička T, Dvořák J, González JA, Mateu J (2021). Revisiting the random shift approach for testing in spatial statistics. Spatial Statistics 42: 100430. https://doi.org/10.1016/j.spasta.2020.100430",
    "Pearson et al. 2007": "Pearson RG, Raxworthy CJ, Nakamura M, Peterson AT (2007). Predicting species distributions from small numbers of occurrence records: a test case using cryptic geckos in Madagascar. Journal of Biogeography 34: 102–117. https://doi.org/10.1111/j.1365-2699.2006.01594.x",
    "Phillips et al. 2006": "Phillips SJ, Anderson RP, Schapire RE (2006). Maximum entropy modeling of species geographic distributions. Ecological Modelling 190: 231–259. https://doi.org/10.1016/j.ecolmodel.2005.03.026",
    "Phillips et al. 2009": "Phillips SJ, Dudík M, Elith J, Graham CH, Lehmann A, Leathwick J, Ferrier S (2009). Sample selection bias and presence-only distribution models: implications for background and pseudo-absence data. Ecological Applications 19: 181–197. https://doi.org/10.1890/07-2153.1",
    "Phillips et al. 2017": "Phillips SJ, Anderson RP, Dudík M, Schapire RE, Blair ME (2017). Opening the black box: an open-source release of Maxent. Ecography 40: 887–893. https://doi.org/10.1111/ecog.03049",
    "Platt 1999": "Platt JC (1999). Probabilistic outputs for support vector machines and comparisons to regularized likelihood methods. Advances in Large Margin Classifiers: 61–74. MIT Press.",
    "Roberts et al. 2017": "Roberts DR, Bahn V, Ciuti S, Boyce MS, Elith J, Guillera-Arroita G, et al. (2017). Cross-validation strategies for data with temporal, spatial, hierarchical, or phylogenetic structure. Ecography 40: 913–929. https://doi.org/10.1111/ecog.02881",
    "Ryckewaert et al. 2026": "Ryckewaert M, Marcos D, Botella C, Servajean M, Bonnet P, Joly A (2026). Applying the maximum entropy principle to neural networks enhances multi-species distribution models. Methods in Ecology and Evolution 17: 1655–1670. https://doi.org/10.1111/2041-210X.70262",
    "Santer et al. 2000": "Santer BD, Wigley TML, Boyle JS, Gaffen DJ, Hnilo JJ, Nychka D, et al. (2000). Statistical significance of trends and trend differences in layer-average atmospheric temperature time series. Journal of Geophysical Research: Atmospheres 105: 7337–7356. https://doi.org/10.1029/1999JD901105",
    "Smith et al. 2023": "Smith AB, Murphy SJ, Henderson D, Erickson KD (2023). Including imprecisely georeferenced specimens improves accuracy of species distribution models and estimates of niche breadth. Global Ecology and Biogeography 32: 342–355. https://doi.org/10.1111/geb.13628",
    "Thuiller et al. 2009": "Thuiller W, Lafourcade B, Engler R, Araújo MB (2009). BIOMOD – a platform for ensemble forecasting of species distributions. Ecography 32: 369–373. https://doi.org/10.1111/j.1600-0587.2008.05742.x",
    "Valavi et al. 2019": "Valavi R, Elith J, Lahoz-Monfort JJ, Guillera-Arroita G (2019). blockCV: an R package for generating spatially or environmentally separated folds for k-fold cross-validation of species distribution models. Methods in Ecology and Evolution 10: 225–232. https://doi.org/10.1111/2041-210X.13107",
    "Valavi et al. 2021": "Valavi R, Elith J, Lahoz-Monfort JJ, Guillera-Arroita G (2021). Modelling species presence-only data with random forests. Ecography 44: 1731–1742. https://doi.org/10.1111/ecog.05615",
    "Valavi et al. 2023": "Valavi R, Elith J, Lahoz-Monfort JJ, Guillera-Arroita G (2023). Flexible species distribution modelling methods perform well on spatially separated testing data. Global Ecology and Biogeography 32: 369–383. https://doi.org/10.1111/geb.13639",
    "Varela et al. 2014": "Varela S, Anderson RP, García-Valdés R, Fernández-González F (2014). Environmental filters reduce the effects of sampling bias and improve predictions of ecological niche models. Ecography 37: 1084–1091. https://doi.org/10.1111/j.1600-0587.2013.00441.x",
    "Velazco et al. 2022": "Velazco SJE, Rose MB, de Andrade AFA, Minoli I, Franklin J (2022). flexsdm: an R package for supporting a comprehensive and flexible species distribution modelling workflow. Methods in Ecology and Evolution 13: 1661–1669. https://doi.org/10.1111/2041-210X.13874",
    "Velazco et al. 2024": "Velazco SJE, Rose MB, De Marco P, Regan HM, Franklin J (2024). How far can I extrapolate my species distribution model? Exploring shape, a novel method. Ecography 2024: e06992. https://doi.org/10.1111/ecog.06992",
    "Venables and Ripley 2002": "Venables WN, Ripley BD (2002). Modern applied statistics with S, 4th edition. Springer, New York. https://doi.org/10.1007/978-0-387-21706-2",
    "Vollering et al. 2019": "Vollering J, Halvorsen R, Auestad I, Rydgren K (2019). Bunching up the background betters bias in species distribution models. Ecography 42: 1717–1727. https://doi.org/10.1111/ecog.04503",
    "Warren and Seifert 2011": "Warren DL, Seifert SN (2011). Ecological niche modeling in Maxent: the importance of model complexity and the performance of model selection criteria. Ecological Applications 21: 335–342. https://doi.org/10.1890/10-1171.1",
    "Wood 2011": "Wood SN (2011). Fast stable restricted maximum likelihood and marginal likelihood estimation of semiparametric generalized linear models. Journal of the Royal Statistical Society, Series B 73: 3–36. https://doi.org/10.1111/j.1467-9868.2010.00749.x",
    "Zhang et al. 2018": "Zhang G, Zhu A-X, Huang Z-P, Xiao W (2018). A heuristic-based approach to mitigating positional errors in patrol data for species distribution modeling. Transactions in GIS 22: 202–216. https://doi.org/10.1111/tgis.12303",
    "Zizka et al. 2019": "Zizka A, Silvestro D, Andermann T, Azevedo J, Duarte Ritter C, Edler D, et al. (2019). CoordinateCleaner: standardized cleaning of occurrence records from biological collection databases. Methods in Ecology and Evolution 10: 744–751. https://doi.org/10.1111/2041-210X.13152",
    "Zurell et al. 2020": "Zurell D, Franklin J, König C, Bouchet PJ, Dormann CF, Elith J, et al. (2020). A standard protocol for reporting species distribution models. Ecography 43: 1261–1277. https://doi.org/10.1111/ecog.04960",
}


class Citations:
    """Cites works in a text, and remembers them for its list of references.

    >>> cite = Citations()
    >>> f"We fitted a GAM {cite('Wood 2011')}."
    'We fitted a GAM (Wood 2011).'
    >>> cite.references() == [REFERENCES["Wood 2011"]]
    True
    """

    def __init__(self) -> None:
        self._cited: dict[str, str] = {}

    def __call__(self, *works: str) -> str:
        return self.within("{cite}", works, {})

    def within(
        self, text: str, works: tuple[str, ...], references: dict[str, str], /, **blanks: object
    ) -> str:
        """A text with its blanks filled, and the works cited at `{cite}` or else at its end."""
        self._cited |= {work: references.get(work) or REFERENCES[work] for work in works}
        if works and "{cite}" not in text:
            text += " {cite}"
        return text.format(cite=f"({'; '.join(works)})" if works else "", **blanks)

    def references(self) -> list[str]:
        return [self._cited[work] for work in sorted(self._cited)]
